"""After any changes on a controller, `serve` has byte for byte what a full read gives."""

import base64
import re

import pytest

from harness import ldif
from harness.churn import NO_GUARD, Churn, wait_until_in_step
from harness.domain import ADMIN_DN, BASE, BIND_DN, CONTROLLER, PASSWORD

ROUNDS = 12
TOP = f"OU=Churn,{BASE}"

KERBEROS = f'from = "ldap://{CONTROLLER}"\nbind = "kerberos"'


@pytest.fixture
def churn(domain):
    churn = Churn(TOP, "ad", seed=1)
    domain.apply(ldif.entry(TOP, objectClass="organizationalUnit") + churn.beginning())
    yield churn
    domain.delete_tree(TOP)


def test_random_changes(domain, churn, start_serve, tmp_path):
    (tmp_path / "password").write_text(PASSWORD)

    def simple(dn):
        return f"""
            from = "{domain.url}"
            bind_dn = "{dn}"
            password_file = "{tmp_path}/password"
            tls.ca_file = "{domain.ca}"
        """

    def start(access, more):
        bases = f'["ou=a,{TOP}", "ou=b,{TOP}?one?"]'
        return start_serve(
            f'[[source]]\nschema = "ad"\nbase = {bases}\n{access}\n{more}\n{NO_GUARD}'
        )

    # Only the administrator sees tombstones.
    serves = [
        start(simple(ADMIN_DN), ""),
        start(simple(BIND_DN), f'users.base = "ou=a,{TOP}?sub?(memberOf={churn.gate.dn})"'),
        start(
            KERBEROS,
            "rules.token_groups = true\nrules.id_mapping = {}",
        ),
    ]
    digests = set()
    for number in range(ROUNDS):
        if number == ROUNDS // 2:
            domain.restart()
        changes = churn.changes()
        domain.apply(changes)
        digests.add(tuple(wait_until_in_step(serve, changes) for serve in serves))

    assert len(digests) > ROUNDS / 3
    for serve in serves:
        assert serve.metric("whosit_source_method", method="usn") == 1
        assert serve.metric("whosit_source_full_reads_total") == 2


def test_a_restored_controller_is_read_anew(domain, start_serve):
    """A restore from a backup gives the controller a new invocationId, and uses old USNs again."""
    query = ["-LLL", "-o", "ldif-wrap=no", "-b", f"CN=Configuration,{BASE}", "objectClass=nTDSDSA"]
    found = domain.search(*query, "invocationId")
    dn, own = re.search(r"dn: (.*)\ninvocationId:: (.*)", found).groups()

    def identity(value):
        return f"dn: {dn}\nchangetype: modify\nreplace: invocationId\ninvocationId:: {value}\n\n"

    serve = start_serve(f'[[source]]\nschema = "ad"\nbase = "OU=People,{BASE}"\n{KERBEROS}\n')
    domain.apply_as_system(identity(base64.b64encode(bytes(range(16))).decode()))
    try:
        serve.wait_for(lambda: serve.metric("whosit_source_full_reads_total") == 2, "a full read")
    finally:
        domain.apply_as_system(identity(own))
