"""Profile files, and the permission table that their plans are held against."""

import csv

from harness.markdown import CHECKOUT

EXAMPLES = CHECKOUT / "examples/profiles"
PROJECT = "demo-hpc-prj"
TOP = f'project_id = "{PROJECT}"\ndeployment_name = "hpc-prod"\n'
BASELINE = {"roles/logging.logWriter", "roles/monitoring.metricWriter"}

with (CHECKOUT / "crates/profiles/src/permissions.tsv").open() as file:
    TABLE = list(csv.DictReader(file, delimiter="\t"))


def permissions(*groups, scope="project"):
    return {row["permission"] for row in TABLE if row["group"] in groups and row["scope"] == scope}


def identity(name, profile, *lines):
    """A table whose account is sa-for-NAME."""
    start = [f"[identity.{name}]", f'profile = "{profile}"', f'account = "sa-for-{name}"']
    return "\n".join([*start, *lines, ""])


def address(account):
    return f"{account}@{PROJECT}.iam.gserviceaccount.com"


def condition(*prefixes):
    tests = (f'resource.name.extract("/instances/{it}{{name}}") != ""' for it in prefixes)
    return f'resource.type == "compute.googleapis.com/Instance" && ({" || ".join(tests)})'
