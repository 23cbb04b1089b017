"""No password and no hash leaves its place."""

import base64

import pytest

import configs
import people
from harness import ldif
from harness.machine import STATE
from harness.slapd import READER_PASSWORD

HASH = "{CRYPT}$6$salt$NeverToBeSeenAnywhere"
WRONG_PASSWORD = "mistyped-secret"
ENCODED_HASH = base64.b64encode(HASH.encode()).decode()[:40]
SECRETS = [READER_PASSWORD, WRONG_PASSWORD, "NeverToBeSeen", ENCODED_HASH]


@pytest.mark.parametrize("source", ["whosit.toml", "sssd.conf", "slapcat"])
def test_no_output_and_no_state_file_holds_a_secret(start_slapd, whosit, tmp_path, source):
    server = start_slapd(
        people.EVERYONE
        + ldif.user("alice", 3001, userPassword=HASH)
        + ldif.user("bad", 0, userPassword=HASH)
        + ldif.group("guarded", 7000, userPassword=HASH)
    )

    def configure(password):
        if source == "sssd.conf":
            configs.write_sssd(server.url, ldap_default_authtok=password)
        elif source == "slapcat":
            (tmp_path / "export").write_text(server.slapcat())
            configs.write(tmp_path / "export", start_tls=None, **configs.ANONYMOUS)
        else:
            configs.write(server.url)
            configs.PASSWORD_FILE.write_text(password)

    commands = ["sync", "config check", "status --all", "get passwd", "get group", "id alice"]
    seen = []
    for password in [READER_PASSWORD, WRONG_PASSWORD]:
        configure(password)
        for command in commands:
            for options in [[], ["--json"]]:
                _, stdout, stderr = whosit(*command.split(), *options, env={"RUST_LOG": "trace"})
                seen.append((stdout + stderr).encode())
        seen += [path.read_bytes() for path in STATE.rglob("*") if path.is_file()]

    everything = b"".join(seen)
    assert b"alice:*:3001" in everything
    assert [secret for secret in SECRETS if secret.encode() in everything] == []
    assert "userPassword" not in server.log()
