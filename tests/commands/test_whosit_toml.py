"""whosit.toml, and `config check`."""

import json
import shutil

import pytest

from example import ALICE, EXAMPLE
from harness import machine
from harness.commands import DONE, FAILED
from harness.ldif import user
from harness.slapd import READER_DN, READER_PASSWORD
from harness.sssd_conf import sssd_conf

SOURCE = '[[source]]\nfrom = "ldap://127.0.0.1:1"\n'


@pytest.fixture
def config():
    machine.CONFIG_FOLDER.mkdir()
    return machine.CONFIG_FOLDER / "whosit.toml"


@pytest.mark.parametrize(
    ("text", "line", "cure"),
    [
        (SOURCE + 'bsae = "dc=org"\n', 3, "`base`"),
        (SOURCE + 'base = "example.org"\n', 3, "write it as ou=People"),
        (SOURCE + "base = dc=org\n", 3, "quote"),
        (SOURCE + 'password = "hunter2"\n', 3, "password_file"),
        (SOURCE + 'bind_dn = "cn=reader"\n', 3, "password_file"),
        (SOURCE + 'schema = "nis"\n', 3, "rfc2307bis"),
        (SOURCE + 'start_tls = "yes"\n', 3, "boolean"),
        (SOURCE + "[source.rules]\nmax_id = 5\nmin_id = 9\n", 5, "above `max_id`"),
        (SOURCE + "[guard]\nmass_percent = 200\n", 4, "0 to 100"),
        (SOURCE + '[[source]]\nfrom = "http:/x://y"\n', 4, "ldap"),
        (SOURCE + 'name = "a"\n' + SOURCE + 'name = "A"\n', 6, "another source"),
        ('\n[source]\nfrom = "x.ldif"\n', 2, "[[source]]"),
        ('[source.tls]\nca_file = "ca.pem"\n', 1, "`[[source]]`; write that first"),
        ('[slurm.issuer]\nissuer = "https://a"\n', 1, "write `[[slurm.issuer]]`"),
        (SOURCE + "[scope.groups]\n", 3, "write `groups = [...]`"),
        ('from = "x.ldif"\n', 1, "[[source]]"),
        (SOURCE + "min_id = 1000\n", 3, "[source.rules]"),
        (SOURCE + 'ca_file = "ca.pem"\n', 3, "[source.tls]"),
        (SOURCE + 'page_size = "50"\n', 3, "without quotes"),
        (SOURCE + "page_size\N{NO-BREAK SPACE}= 50\n", 3, "U+00A0"),
        ("", 1, "add `[[source]]`"),
        ("dn: dc=org\ndc: org\n", 1, "--from"),
    ],
)
def test_an_error_gives_its_line_and_a_cure(whosit, config, text, line, cure):
    config.write_text(text)
    status, _, stderr = whosit("sync")
    assert status == FAILED
    assert stderr.startswith(f"whosit: error: {config}:{line}: ")
    assert cure in stderr
    assert "hunter2" not in stderr


def test_with_no_config_the_error_offers_both_flags(whosit):
    status, _, stderr = whosit("sync")
    assert status == FAILED
    assert "--config" in stderr
    assert "--from" in stderr


def test_paths_start_from_the_config_and_the_first_source_wins(whosit, config, start_slapd):
    server = start_slapd(
        user("alice", 7001) + user("dave", 7002),
        config=["access to * by users read by anonymous auth"],
    )
    shutil.copy(EXAMPLE, config.with_name("people.ldif"))
    config.with_name("password").write_text(READER_PASSWORD + "\n")
    config.write_text(
        '[[source]]\nfrom = "people.ldif"\n'
        f'[[source]]\nname = "lab"\nfrom = "{server.url}"\n'
        f'bind_dn = "{READER_DN}"\npassword_file = "password"\n'
    )
    whosit.ok("sync", cwd="/")
    assert whosit.ok("id", "alice") == ALICE
    assert whosit.ok("id", "dave").startswith("uid=7002(dave)")
    assert whosit.ok("id", "7001").startswith("uid=7001(alice@lab)")


def test_an_sssd_conf_can_be_the_source(whosit, config, start_slapd):
    server = start_slapd(user("alice", 5001))
    config.with_name("sssd.conf").write_text(sssd_conf(server.url, override_shell="/bin/dash"))
    config.write_text('[[source]]\nfrom = "sssd.conf"\n[guard]\nmass_percent = 50\n')
    whosit.ok("sync")
    assert whosit.ok("get", "passwd", "alice").endswith(":/bin/dash\n")


def test_the_environment_names_the_config_and_the_state(whosit, tmp_path):
    (tmp_path / "site").write_text(f'[[source]]\nfrom = "{EXAMPLE}"\n')
    whosit.ok("sync", env={"WHOSIT_CONFIG": "site", "WHOSIT_STATE": "state"}, cwd=tmp_path)
    assert whosit.ok("id", "alice", "--state", tmp_path / "state") == ALICE
    assert not machine.STATE.exists()


def test_check_gives_each_line_a_verdict_and_contacts_no_server(whosit, config, start_slapd):
    server = start_slapd()
    config.write_text(sssd_conf(server.url, debug_level=9, access_provider="ldap"))
    status, stdout, _ = whosit("config", "check")
    assert status == DONE
    assert f"honoured      {config}:9: ldap_uri\n" in stdout
    assert f"ignored       {config}:14: debug_level: " in stdout
    assert "\n7 honoured, 2 ignored, 1 not enforced, 0 refused\n" in stdout
    assert "ACCEPT from IP" not in server.log()


def test_check_reports_in_json_and_fails_on_a_refusal(whosit, config):
    config.write_text(SOURCE + 'bind_dn = "cn=reader"\n')
    status, stdout, _ = whosit("config", "check", "--json")
    report = json.loads(stdout)
    assert (status, report["usable"]) == (FAILED, False)
    assert [(it["file"], it["line"], it["key"], it["verdict"]) for it in report["settings"]] == [
        (str(config), 2, "from", "honoured"),
        (str(config), 3, "bind_dn", "refused"),
    ]
