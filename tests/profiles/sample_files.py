"""The invented cluster in samples/, and ways to hand its files to whosit."""

import json
from pathlib import Path

from harness.commands import FAILED

SAMPLES = Path(__file__).parent / "samples"
PROFILE = SAMPLES / "hpc-prod.toml"
PROJECT = "projects/demo-hpc-prj"


def email(name):
    return f"hpc-prod-{name}@demo-hpc-prj.iam.gserviceaccount.com"


def member(name):
    return f"serviceAccount:{email(name)}"


def sample(name):
    return json.loads((SAMPLES / name).read_text())


def save(path, content):
    """Writes text as it is, and anything else as JSON."""
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def profile_with(folder, lines):
    """The cluster's profile file, with more lines at the end of the controller's section."""
    text = PROFILE.read_text().replace("\n[identity.compute]", f"{lines}\n[identity.compute]")
    return save(folder / "profile.toml", text)


def assert_refused(result, words):
    assert (result.status, result.stdout) == (FAILED, "")
    assert words in result.stderr
