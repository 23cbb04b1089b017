"""The Helm commands of docs/slinky.md and the values of docs/chart.md, rendered."""

import re
import shlex

import pytest
import yaml

from harness.commands import output
from harness.markdown import CHECKOUT, Page
from release import HELM, SLINKY, Release, labels

GUIDE, REFERENCE = Page("docs/slinky.md"), Page("docs/chart.md")
IMAGE = "registry.example.org/whosit"
ONLY_WITH_A_CLUSTER = {"--wait", "--reset-then-reuse-values"}


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """What each command leaves installed, by its section. An upgrade keeps the earlier values."""
    values = tmp_path_factory.mktemp("guide") / "slurm.yaml"
    values.write_text(REFERENCE.block("kubernetesToken").text)
    found, flags = {}, []
    for block in GUIDE.blocks("sh"):
        text = block.text.replace("\\\n", "").replace("$IMAGE", IMAGE)
        text = text.replace(values.name, str(values))
        for line in re.findall("(?m)^helm [a-z]+ whosit .*", text):
            _, verb, name, chart, *given = shlex.split(line)
            assert verb == "install" or "--reset-then-reuse-values" in given, line
            flags = flags if verb == "upgrade" else []
            flags += [it for it in given if it not in ONLY_WITH_A_CLUSTER]
            rendered = output(HELM, "template", name, chart, *flags, cwd=CHECKOUT)
            found.setdefault(block.section, []).append(Release(text=rendered))
    return found


def injected(release):
    return [it for it in SLINKY if release.calls("slurm", labels(it))]


def test_a_new_cluster_gets_users_then_logins_then_the_gateway_and_accounts(releases):
    [first], [logins] = releases["from-nothing-to-a-rest-job"], releases["logins"]
    assert injected(first) == list(SLINKY)
    assert first.container("publisher")["image"] in GUIDE.text.replace("$IMAGE", IMAGE)
    assert "--logins" not in first.container("webhook")["args"]
    assert "--logins" in logins.container("webhook")["args"]
    trial, applied = releases["tokens-and-accounts"]
    assert set(trial.pods()) - set(logins.pods()) == {"gateway"}
    assert set(applied.pods()) - set(trial.pods()) == {"accounts"}


def test_a_running_cluster_moves_in_stages(releases):
    stages = [it for section, found in releases.items() if section[0].isdigit() for it in found]
    daemons, everything = ["controller", "restapi", "accounting"], list(SLINKY)
    assert [injected(it) for it in stages] == [[], daemons, everything, everything]
    assert ["slurm-sssd-conf" in it.text for it in stages] == [True, True, True, False]
    opted_in = yaml.safe_load(GUIDE.block("nodesets:").text)["nodesets"]["gpu"]["metadata"]
    assert stages[1].calls("slurm", labels("worker") | opted_in["labels"]) == 1


@pytest.mark.parametrize("block", REFERENCE.blocks("yaml"), ids=str)
def test_the_values_shown_are_accepted_and_change_the_release(block):
    assert Release(yaml.safe_load(block.text)).text != Release().text
