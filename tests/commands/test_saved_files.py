"""Every kind of file gives the same result however an editor saved it."""

import textwrap

import pytest

from example import ALICE, EXAMPLE
from harness.commands import FAILED
from harness.ldif import user
from harness.saved import WAYS
from harness.slapd import READER_DN, READER_PASSWORD
from harness.sssd_conf import sssd_conf

PASSWD = "zoë:*:3000000000:5000:Zoë Müller:/home/zoë:/bin/sh\nal:*:5001:5000::/home/al:/bin/sh\n"
GROUP = "équipe:*:4000000000:al,zoë\n"


@pytest.fixture(params=WAYS)
def save(request, tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(WAYS[request.param](text))
        return tmp_path / name

    return save


def test_ldif(whosit, save):
    status, _, stderr = whosit("sync", "--from", save("dump", EXAMPLE.read_text()))
    assert (status, stderr) == (0, "")
    assert whosit.ok("id", "alice") == ALICE
    assert whosit.ok("get", "passwd", "zoe") == "zoe:*:10003:10000:Zoë:/home/zoe:/bin/bash\n"


def test_passwd_and_group(whosit, save):
    save("passwd", PASSWD)
    status, _, stderr = whosit("sync", "--from", save("group", GROUP).parent)
    assert (status, stderr) == (0, "")
    assert whosit.ok("get", "passwd", "zoë", "al") == PASSWD
    assert whosit.ok("get", "group") == GROUP


def test_sssd_conf(whosit, save, start_slapd):
    text = sssd_conf(start_slapd(user("al", 5001)).url, override_homedir="/équipe/%u")
    whosit.ok("sync", "--config", save("config", text))
    assert whosit.ok("get", "passwd") == "al:*:5001:5001:al:/équipe/al:/bin/bash\n"


def test_whosit_toml(whosit, save):
    text = f'[[source]]\nfrom = "{EXAMPLE}"\n[source.rules]\noverride_home = "/équipe/%u"\n'
    whosit.ok("sync", "--config", save("config", text))
    assert ":/équipe/alice:" in whosit.ok("get", "passwd", "alice")


def test_a_latin_1_comment_does_not_garble_the_values(whosit, tmp_path):
    text = f'[[source]]\nfrom = "{EXAMPLE}"\nrules.override_home = "/équipe/%u"\n'
    (tmp_path / "config").write_bytes("# café\n".encode("latin-1") + text.encode())
    whosit.ok("sync", "--config", tmp_path / "config")
    assert ":/équipe/alice:" in whosit.ok("get", "passwd", "alice")


@pytest.mark.parametrize("way", ["BOM", "UTF-16 LE", "blank lines"])
def test_passwords_keys_and_certificates(whosit, start_slapd, authority, tmp_path, way):
    server = start_slapd(user("al", 5001), tls=authority.issue())
    client = authority.issue("client")
    whosit.ok("keygen", tmp_path / "signing")
    # As they are after a copy from a YAML file.
    pems = {"ca": authority.certificate, "cert": client.certificate, "key": client.key}
    files = {name: textwrap.indent(path.read_text(), "    ") for name, path in pems.items()}
    files |= {name: (tmp_path / name).read_text() for name in ["signing", "signing.pub"]}
    for name, text in (files | {"password": READER_PASSWORD + "\n"}).items():
        (tmp_path / name).write_bytes(WAYS[way](text))
    store = '[store]\nurl = "store"\n'
    (tmp_path / "publisher").write_text(
        f'[[source]]\nfrom = "ldaps://127.0.0.1:{server.ldaps_port}"\nbind_dn = "{READER_DN}"\n'
        'password_file = "password"\ntls = {ca_file = "ca", cert_file = "cert", key_file = "key"}\n'
        f'[publish]\nkey_file = "signing"\n{store}'
    )
    (tmp_path / "follower").write_text(f'[follow]\ntrusted_keys = ["signing.pub"]\n{store}')
    whosit.ok("sync", "--config", tmp_path / "publisher", "--state", tmp_path / "state")
    whosit.ok("sync", "--config", tmp_path / "follower")
    assert whosit.ok("get", "passwd") == "al:*:5001:5001:al:/home/al:/bin/bash\n"


@pytest.mark.parametrize(
    "text",
    [
        sssd_conf("ldaps://127.0.0.1", access_provider="simple", simple_deny_users="bob # left"),
        "[DEFAULT]\nsource = http\nmaps = passwd\nhttp_passwd_url = https://127.0.0.1/passwd\n"
        "files_dir = /etc ; as ever\n",
    ],
    ids=["sssd.conf", "nsscache.conf"],
)
def test_a_comment_that_becomes_part_of_a_value_is_pointed_out(whosit, tmp_path, text):
    (tmp_path / "config").write_text(text)
    report = whosit.ok("config", "check", tmp_path / "config").splitlines()
    [line] = [line for line in report if "does not start a comment" in line]
    assert f"config:{len(text.strip().splitlines())}: " in line


@pytest.mark.parametrize("command", [["config", "check"], ["profile", "plan"]])
def test_a_space_from_a_web_page_is_named(whosit, tmp_path, command):
    (tmp_path / "file").write_text('project_id\u00a0= "demo-hpc-prj"\n')
    status, stdout, stderr = whosit(*command, tmp_path / "file")
    assert (status, "U+00A0" in stdout + stderr) == (FAILED, True)
