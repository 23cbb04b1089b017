"""After any changes, `serve` has byte for byte what a full read gives."""

import pytest

from harness.churn import NO_GUARD, Churn, wait_until_in_step
from harness.ldif import BASE
from harness.slapd import REFINT, SYNCPROV

ROUNDS = 25
RESTART_EVERY = 10
MEMBER_OF = ["moduleload memberof", "overlay memberof", "memberof-group-oc groupOfMembers"]
IN_GATE = f"(memberOf=cn=gate,ou=out,{BASE})"
NO_BASH = "(!(loginShell=/bin/bash))"


def hiding(attributes):
    return [f"access to attrs={attributes} by * none", "access to * by * read"]


@pytest.mark.parametrize(
    ("method", "schema", "database", "user_filter"),
    [
        pytest.param("syncrepl", "rfc2307", SYNCPROV, NO_BASH, id="syncrepl"),
        pytest.param("syncrepl", "rfc2307bis", SYNCPROV + REFINT, NO_BASH, id="syncrepl-refint"),
        pytest.param("syncrepl", "rfc2307bis", SYNCPROV + MEMBER_OF, IN_GATE, id="memberof"),
        pytest.param("timestamp", "rfc2307bis", REFINT, NO_BASH, id="timestamp-refint"),
        pytest.param("timestamp", "rfc2307", hiding("entryCSN"), "", id="whole-seconds"),
        pytest.param("reread", "rfc2307bis", hiding("modifyTimestamp"), "", id="no-stamps"),
    ],
)
def test_random_changes(start_slapd, start_serve, request, method, schema, database, user_filter):
    churn = Churn(BASE, schema, seed=request.node.name)
    server = start_slapd(schema=schema, database=database)
    server.apply(churn.beginning())
    serve = start_serve(f"""
        [[source]]
        from = "{server.url}"
        start_tls = false
        users.base = ["ou=a,{BASE}?sub?{user_filter}", "ou=b,{BASE}?one?"]
        groups.base = ["ou=a,{BASE}", "ou=b,{BASE}"]
        groups.name = "description"
        {NO_GUARD}
    """)
    digests = set()
    for number in range(1, ROUNDS + 1):
        if number % RESTART_EVERY == 0:
            server.stop()
            server.start()
        changes = churn.changes()
        server.apply(changes)
        digests.add(wait_until_in_step(serve, changes))

    assert len(digests) > ROUNDS / 3
    assert serve.metric("whosit_source_method", method=method) == 1
    if method != "reread":
        assert serve.metric("whosit_source_full_reads_total") <= 1 + ROUNDS // RESTART_EVERY
