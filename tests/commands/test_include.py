"""`include`, in a whosit.toml."""

import tomllib

import pytest

from harness.commands import FAILED

SOURCE = '[[source]]\nfrom = "ldap://127.0.0.1:1"\npassword_file = "password"\nbind_dn = "cn=a"\n'
SSSD_CONF = "[sssd]\ndomains = D\n[domain/D]\nid_provider = ldap\nldap_uri = ldap://127.0.0.1:2\n"
SCOPE, GUARD = '[scope]\ngroups = ["hpc"]\n', "[guard]\nmass_count = 5\n"


@pytest.fixture
def config(tmp_path):
    def write(outer, files):
        (tmp_path / "inner").mkdir()
        for name, text in files.items():
            (tmp_path / "inner" / name).write_text(text)
        (tmp_path / "outer.toml").write_text(f'include = "inner"\n{outer}')
        return tmp_path / "outer.toml"

    return write


def test_both_configs_count_and_each_keeps_its_own_folder(whosit, config, tmp_path):
    files = {"whosit.toml": SOURCE + GUARD, "sssd.conf": SSSD_CONF, "password": "x"}
    merged = tomllib.loads(whosit.ok("config", "convert", config(SCOPE, files)))
    assert [it["password_file"] for it in merged["source"]] == [f"{tmp_path}/inner/password"]
    assert (merged["scope"], merged["guard"]) == ({"groups": ["hpc"]}, {"mass_count": 5})


@pytest.mark.parametrize(
    ("outer", "files", "words"),
    [
        ("", {"other": SSSD_CONF}, "neither whosit.toml nor sssd.conf"),
        ("", {"whosit.toml": 'include = "."'}, "remove `include`"),
        ("", {"whosit.toml": SOURCE + "[serve]\n"}, "inner/whosit.toml:5"),
        ("", {"whosit.toml": SOURCE + "bsae = 1\n"}, "inner/whosit.toml:5"),
        ("", {"whosit.toml": ""}, "there is no source"),
        (SOURCE, {"sssd.conf": SSSD_CONF}, "move `[[source]]` there"),
        (SCOPE, {"whosit.toml": SOURCE + SCOPE}, "both configs have `[scope]`"),
        (GUARD, {"whosit.toml": SOURCE + GUARD}, "both configs have `[guard]`"),
    ],
)
def test_a_refusal_names_the_place_or_the_cure(whosit, config, outer, files, words):
    status, stdout, stderr = whosit("config", "check", config(outer, files))
    assert status == FAILED
    assert words in stdout + stderr
