"""Input just past a limit of docs/limits.md is refused, with its place, the limit and the cure."""

import gzip
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from example import EXAMPLE
from harness.commands import DONE
from harness.ldif import bis_group, entry, group_dn, sid, user, user_dn
from harness.limits import assert_logged, assert_refused, capped
from harness.machine import MODULE
from harness.relay import Reply
from test_kube_inject import FILTER

pytestmark = pytest.mark.usefixtures("synced")

PROFILE = EXAMPLE.parent / "profiles/ha.toml"
SOURCE = f'[[source]]\nfrom = "{EXAMPLE}"\n'
SERVER = '[[source]]\nfrom = "LDAPS"\n'
WEB = '[[source]]\nfrom = "https://127.0.0.1:1"\n'
FOLLOWER = '[store]\nurl = "store"\n[follow]\n'
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
RIGHT_FILE = "the right file"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def sync_with(config):
    return ["sync", "--config", write("config", config)]


def numbered(pattern, count):
    return "".join(pattern.replace("NN", str(number)) for number in range(count))


def sparse(name, size):
    os.truncate(write(name, ""), size)


# The command that reads the file `big`, or the config that names it; its MiB; and the cure.
WHOLE_FILES = {
    "config": (["sync", "--config", "big"], 1, "--from"),
    "included config": ('include = "big"', 1, "--from"),
    "password": (
        SERVER + 'tls.ca_file = "ca"\nbind_dn = "cn=a"\npassword_file = "big"',
        4,
        RIGHT_FILE,
    ),
    "CA": (SERVER + 'tls.ca_file = "big"', 4, RIGHT_FILE),
    "token": (WEB + 'token_file = "big"', 4, RIGHT_FILE),
    "signing key": (SOURCE + '[publish]\nkey_file = "big"', 4, RIGHT_FILE),
    "trusted keys": (FOLLOWER + 'trusted_keys = ["big"]', 4, RIGHT_FILE),
    "profile": (["profile", "plan", "big"], 1, RIGHT_FILE),
    "blueprint": (["profile", "derive", "big"], 1, RIGHT_FILE),
    "policy": (["profile", "drift", PROFILE, "--policy", "big"], 32, "one project"),
    "roles": (["profile", "sweep", "big"], 32, "one project"),
    "log": (["profile", "explain", "big"], 256, "several files"),
    "manifests": ([*FILTER, "big"], 32, "several files"),
}


@pytest.fixture
def reader(start_slapd, authority):
    """Gives the command that reads `big`. Credentials are read only once a server has answered."""

    def reader(kind):
        command = WHOLE_FILES[kind][0]
        if not isinstance(command, str):
            return command
        write("store/head", "{}\n[]\n")
        write("ca", authority.certificate.read_text())
        port = "LDAPS" in command and start_slapd(tls=authority.issue()).ldaps_port
        return sync_with(command.replace("LDAPS", f"ldaps://127.0.0.1:{port}"))

    return reader


@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_a_file_one_byte_too_long_is_not_read(reader, kind):
    _, mebibytes, cure = WHOLE_FILES[kind]
    sparse("big", (mebibytes << 20) + 1)
    assert_refused(reader(kind), "big", f"limit of {mebibytes} MiB", cure, mebibytes=32)


@pytest.mark.parametrize("kind", ["config", "password", "roles"])
def test_a_file_with_no_end(reader, kind):
    _, mebibytes, cure = WHOLE_FILES[kind]
    os.symlink("/dev/zero", "big")
    assert_refused(reader(kind), "big", f"limit of {mebibytes} MiB", cure)


def test_a_pipe_needs_a_writer(whosit, reader):
    os.mkfifo("big")
    assert_refused(reader("password"), "big", "nothing came through it", "name a file")
    whosit.ok("config", "check", "/dev/stdin", stdin=SOURCE)


@pytest.fixture
def image():
    for name in ["libc.so.6", "security/pam_permit.so"]:
        shutil.copy(MODULE.parent / name, write(f"image{MODULE.parent / name}", ""))
    write("image/etc/ssh/sshd_config", "UsePAM yes\n")
    kinds = ["auth", "account", "session"]
    write("image/etc/pam.d/sshd", "".join(f"{kind} required pam_unix.so\n" for kind in kinds))
    return ["install", "--logins", "--root", "image"]


@pytest.mark.parametrize("name", ["nsswitch.conf", "pam.d/sshd", "ssh/sshd_config"])
def test_a_file_of_the_machine(image, name):
    sparse(f"image/etc/{name}", (1 << 20) + 1)
    assert_refused(image, name, "limit of 1 MiB", RIGHT_FILE)


def test_an_sshd_config_that_includes_itself(image):
    write("image/etc/ssh/sshd_config", "UsePAM yes\n" + "Include sshd_config\n" * 9)
    assert_refused(image, "sshd_config", "form a loop", "mend them")


def test_a_huge_dump():
    sparse("dump", (16 << 30) + 1)
    assert_refused(["sync", "--from", "dump"], "dump", "16 GiB", "export less")


def test_a_dump_of_zeros():
    assert_refused(["sync", "--from", "/dev/zero"], "/dev/zero", "not text", "unpack it")


@pytest.mark.parametrize(
    ("writer", "words", "mebibytes"),
    [
        (r"tr '\0' x </dev/zero", ["stdin:1:", "128 MiB", RIGHT_FILE], 400),
        ('echo dn: a; yes " $(printf %0999d 0)"', ["128 MiB", RIGHT_FILE], 400),
        ("echo dn: a; yes member: b", ["stdin:1:", "6000000 values", "`dn:`"], 600),
        ('echo dn: a; yes "member: $(printf %09999d 0)"', ["stdin:1:", "512 MiB", "`dn:`"], 600),
    ],
    ids=["line", "folded line", "short values", "long values"],
)
def test_a_dump_that_never_ends(writer, words, mebibytes):
    os.mkfifo("stdin")
    with subprocess.Popen(["sh", "-c", f"({writer}) >stdin"]):
        assert_refused(["sync", "--from", "stdin"], *words, mebibytes=mebibytes, seconds=60)


@pytest.mark.parametrize(
    ("name", "line", "what"),
    [
        ("passwd", "u%.0f:x:5000:5000:::", "users"),
        ("group", "g%.0f:x:5000:", "groups"),
        ("netgroup", "n%.0f", "netgroup entries"),
        ("shadow", "u%.0f:*:::::::", "shadow entries"),
        ("sshkey", "u%.0f:key", "sshkey entries"),
        ("auto.master", "/%.0f -hosts", "automount entries"),
    ],
)
def test_one_entry_too_many(name, line, what):
    write("passwd", "")
    with open(name, "w") as file:
        subprocess.run(["seq", "-f", line, "5000001"], stdout=file, check=True)
    maps = sorted({"passwd", name.replace("auto.master", "automount")})
    command = sync_with(f'[[source]]\nfrom = "."\nmaps = {maps}')
    words = [f"{name}:5000001", f"5000000 {what}", "narrow"]
    assert_refused(command, *words, mebibytes=3000, seconds=60)
    os.remove(name)


def test_nesting_cannot_multiply_past_the_limit():
    large = bis_group("large", None, [user_dn(f"u{n}") for n in range(10_000)])
    above = (bis_group(f"g{n}", 10_000 + n, [group_dn("large")]) for n in range(10_000))
    command = ["sync", "--from", write("dump", large + "".join(above))]
    assert_refused(command, "dump", "100000000 memberships", "`nesting`", seconds=30)


def netgroup(name, names=(), triples=0, members=()):
    values = {"nisNetgroupTriple": [f"(h{n},,)" for n in range(triples)]}
    values |= {"cn": list(names or [name]), "memberNisNetgroup": members}
    return entry(f"cn={name}", objectClass="nisNetgroup", **values)


def automount_map(name, keys):
    each = {"objectClass": "automount", "automountInformation": "nas:/"}
    return entry("ou=map", objectClass="automountMap", automountMapName=name) + "".join(
        entry(f"automountKey={n},ou=map", automountKey=n, **each) for n in range(keys)
    )


def names(count):
    return [f"n{number}" for number in range(count)]


# Each but the first would take a gigabyte or more, if what it multiplies were copied.
MULTIPLIED = {
    "one name too many": (lambda: netgroup("n0", names(17)), ["`n0`", "16 names", "remove"]),
    "names by triples": (lambda: netgroup("n0", names(5000), 5000), ["`n0`", "16 names"]),
    "a long name by its DNs": (
        lambda: netgroup("a", ["a" * 500_000]) + netgroup("b", members=["cn=a"] * 2000),
        ["255 bytes", "shorten"],
    ),
    "a long name by its keys": (lambda: automount_map("a" * 500_000, 2000), ["255 bytes"]),
}


@pytest.mark.parametrize("kind", MULTIPLIED)
def test_a_small_entry_cannot_multiply(whosit, kind):
    entries, words = MULTIPLIED[kind]
    most = [f"most{name}" for name in names(16)]
    write("dump", entries() + netgroup(most[0], most, 1) + user("a", 5001))
    command = sync_with('[[source]]\nfrom = "dump"\nmaps = ["passwd", "netgroup", "automount"]')
    status, _, stderr = capped(*command, "--state", "state")
    assert status == DONE, stderr[:2000]
    assert all(word in stderr for word in ["dump:1:", *words]), stderr[:2000]
    assert whosit.ok("get", "netgroup", *most, "--state", "state").count("(h0,,)") == 16


def test_too_many_entries_with_one_id():
    write("passwd", numbered("uNN:x:5000:5000:::\n", 4097))
    write("group", "")
    assert_refused(["sync", "--from", "."], "share one id", "give them their own")


def test_one_slice_too_many():
    def person(n):
        account = {"sAMAccountName": f"u{n}", "objectSid": sid(f"S-1-5-21-1-2-{n}-1000")}
        return entry(f"cn=u{n}", objectClass="user", primaryGroupID=513, **account)

    write("dump", "".join(map(person, range(2001))))
    config = '[[source]]\nfrom = "dump"\nschema = "ad"\n[source.rules.id_mapping]'
    assert_refused(sync_with(config), "dump", "2000 slices", "`range_size`")


def test_one_automount_map_too_many():
    write("auto.master", numbered("/NN auto.NN\n", 10_001))
    command = sync_with('[[source]]\nfrom = "."\nmaps = ["automount"]')
    assert_refused(command, "auto.master:10001", "10000 maps", "merge")


def test_a_file_of_bad_lines_is_not_read_to_its_end():
    write("passwd", "nonsense\n" * 10_001)
    write("group", "")
    assert_refused(
        ["sync", "--from", "."], "passwd:1:", "not look like a passwd map", "write name:"
    )


DOMAIN = "[domain/dNN]\nid_provider = files\nenabled = true\n"
NSSCACHE = "[DEFAULT]\nsource = http\n"
CONFIGS = {
    "sources": (SOURCE * 257, ["config:514:", "256 sources", "merge"]),
    "a file of sources": ('[[source]]\nfrom="a"\n' * 50_000, ["256 sources"]),
    "domains": (numbered(DOMAIN, 257), ["config:769:", "256 sources", "merge"]),
    "a file of domains": (numbered(DOMAIN, 20_000), ["256 sources"]),
    "a list of domains": (f"[sssd]\ndomains = {'a,' * 400_000}", ["config:2:", "[domain/a]"]),
    "SSSD's section": (f"[sssd]\n[{'s' * 301}]\n", ["config:2:", "300 bytes", "shorten"]),
    "nsscache's section": (f"{NSSCACHE}[{'s' * 301}]\n", ["config:3:", "300 bytes", "shorten"]),
    "references": (f"{NSSCACHE}maps = %(maps)s", ["config:3:", "10 levels", "write the value"]),
    "nesting": ("a = " + "[" * 500_000, ["config:1:", "nested"]),
    "itself": ('include = "config"', ["config:1:", "remove `include`"]),
}


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_config_with_too_much(kind):
    config, words = CONFIGS[kind]
    assert_refused(sync_with(config), *words, mebibytes=512)


def test_one_token_too_many(whosit):
    whosit.ok("keygen", "key")
    write("tokens", numbered("0123456789abcdefNN\n", 1001))
    tables = '[publish]\nkey_file = "key"\n[serve]\nlisten = "127.0.0.1:0"\ntoken_file = "tokens"'
    command = ["serve", "--config", write("config", SOURCE + tables)]
    assert_refused(command, "tokens", "1000 tokens", "remove some")


YAML = {
    "depth": "a: " + "[" * 64 + "]" * 64,
    "endless depth": "a: " + "[" * 500_000,
    "values": "a: [" + "a," * 250_000 + "]",
    "aliases": "a0: &a0 x\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    "a long text's aliases": f"a: &a {'x' * 500_000}\nb: [{'*a,' * 40_000}]",
}


@pytest.mark.parametrize("command", [FILTER, ["profile", "derive"]], ids=["manifest", "blueprint"])
@pytest.mark.parametrize("kind", YAML)
def test_yaml_that_is_too_deep_or_unfolds_too_far(command, kind):
    write("file", "vars:\n " + YAML[kind].replace("\n", "\n "))
    assert_refused([*command, "file"], "file", "line", "64 levels", "250000 values", "split")


SCIM = "[source.scim]\nuid = 'uid'"
REPLIES = {
    "map": ("", Reply(200, {"content-length": (2 << 30) + 1}, [b"a"]), ["2048 MiB", "check"]),
    "SCIM page": (SCIM, Reply(200, {"content-length": (256 << 20) + 1}, [b"{"]), ["256 MiB"]),
    "endless SCIM page": (SCIM, Reply(200, {}, itertools.repeat(b" " * 65536)), ["256 MiB"]),
    "bomb in a bomb": (
        "",
        Reply(200, {}, gzip.compress(gzip.compress(b"a" * (1 << 20)) * 4096)),
        ["200 times", "send it unpacked"],
    ),
    "redirects": ("", Reply(302, {"location": "/again"}), ["again and again", "final place"]),
}


@pytest.mark.parametrize("kind", REPLIES)
def test_a_server_that_sends_too_much(respond, kind):
    table, reply, words = REPLIES[kind]
    url = respond(lambda _: reply).url
    command = sync_with(f'[[source]]\nfrom = "{url}"\nretries = 0\n{table}')
    assert_refused(command, url, *words, mebibytes=700)


def key(length, number=0):
    return f"ssh-ed25519 {number}".ljust(length, "A")


# What a user has at a limit and just past it, and the words of the warning.
ENTRIES = {
    "name": (lambda more: {"uid": "n" * (255 + more)}, ["255 bytes", "rename"]),
    "gecos": (lambda more: {"gecos": "g" * (4096 + more)}, ["4096 bytes", "shorten"]),
    "shell": (lambda more: {"loginShell": "/" * (4096 + more)}, ["4096 bytes", "shorten"]),
    "names": (
        lambda more: {"uid": ["a", *(f"a{n}" for n in range(256 + more))]},
        ["256 other names", "remove some"],
    ),
    "key": (lambda more: {"sshPublicKey": key(16384 + more)}, ["16384 bytes", "shorten"]),
    "keys": (
        lambda more: {"sshPublicKey": [key(40, n) for n in range(1000 + more)]},
        ["1000 keys", "remove some"],
    ),
    "all keys": (
        lambda more: {"sshPublicKey": [key(16384, n) for n in range(32 + more)]},
        ["524288 bytes", "remove some"],
    ),
    "hash": (
        lambda more: {"userPassword": "{CRYPT}" + "$6$".ljust(512 + more, "h")},
        ["hash", "set the password again"],
    ),
}


@pytest.mark.parametrize("kind", ENTRIES)
def test_an_entry_past_a_limit_costs_nobody_else(whosit, kind):
    attributes, words = ENTRIES[kind]
    classes = ["posixAccount", "shadowAccount"]
    usual = {"objectClass": classes, "uid": "a", "uidNumber": 5001, "gidNumber": 5001}
    command = sync_with('[[source]]\nfrom = "dump"\nmaps = ["passwd", "shadow", "sshkey"]')
    for more in [0, 1]:
        large = entry(user_dn("a"), **usual | attributes(more))
        write("dump", large + user("b", 5002))
        status, _, stderr = capped(*command, "--state", f"state{more}")
        assert status == DONE
        assert (stderr != "") == more, stderr
        assert all(word in stderr for word in [*words, user_dn("a")] * more), stderr
        whosit.ok("id", "b", "--state", f"state{more}")


@pytest.mark.parametrize(
    ("most", "past"), [(names(999), names(1000)), (["h" * 256], ["h" * 257])], ids=["many", "long"]
)
def test_a_host_rule_past_a_limit_closes_her_logins(whosit, most, past):
    write("dump", user("a", 5001, host=["*", *most]) + user("b", 5002, host=["*", *past]))
    command = sync_with('[[source]]\nfrom = "dump"\naccess.host_attribute = "host"')
    assert capped(*command, "--state", "state").status == DONE
    assert "allowed here" in whosit("explain", "a", "--state", "state").stdout
    assert "over 1000 hosts" in whosit("explain", "b", "--state", "state").stdout


def slurm_accounts(url):
    rule = '[[slurm.accounts.rule]]\ngroup = "research"'
    config = write("config", f'[slurm]\nurl = "{url}"\njwt_key_file = "key"\n{rule}')
    return ["slurm", "accounts", "--config", config]


def test_slurms_key_one_byte_too_long():
    sparse("key", (1 << 20) + 1)
    assert_refused(slurm_accounts("unix:none"), "key:", "1048576 bytes", "`jwt_key_file`")


def test_a_slurmrestd_that_sends_too_much(respond):
    write("key", "k" * 32)
    url = respond(lambda _: Reply(200, {"content-length": (1 << 30) + 1}, [b"{"])).url
    assert_refused(slurm_accounts(url), "1024 MiB", "check what is served")


def slurm_gateway(issuer):
    write("key", "k" * 32)
    tables = [
        '[slurm]\nurl = "unix:none"\njwt_key_file = "key"',
        '[slurm.gateway]\nlisten = "127.0.0.1:0"',
        f'[[slurm.issuer]]\naudience = "slurm"\nallow_users = ["*"]\n{issuer}',
    ]
    return ["slurm", "gateway", "--config", write("config", "\n".join(tables))]


def test_an_issuers_file_one_byte_too_long():
    sparse("keys", (1 << 20) + 1)
    command = slurm_gateway('issuer = "nomad"\njwks_file = "keys"')
    assert_refused(command, "keys:", "1048576 bytes", "`jwks_file`")


def test_an_issuers_document_one_byte_too_long(respond):
    url = respond(lambda _: Reply(200, {}, [b" " * ((1 << 20) + 1)])).url
    assert_logged(slurm_gateway(f'issuer = "{url}"'), url, "1 MiB", "check what is served")


def test_a_reply_of_kubernetes_one_byte_too_long(respond, authority):
    api = respond(lambda _: Reply(200, {}, [b" " * ((8 << 20) + 1)]), authority.issue())
    plan = {
        "namespace": "whosit",
        "authority": "ca",
        "keys": {"secret": "keys", "make": True},
        "publisher": {"secret": "tls", "host": "publisher", "make": True},
        "followers": {"secret": "follower", "namespaces": [], "config": ""},
    }
    command = ["kube", "keep", "--listen=127.0.0.1:0", f"--plan={json.dumps(plan)}"]
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(api.port)}
    write(SERVICE_ACCOUNT / "ca.crt", authority.certificate.read_text())
    write(SERVICE_ACCOUNT / "token", "token")
    try:
        assert_logged(command, api.url, "8 MiB", "check what is served", env=env)
    finally:
        shutil.rmtree(SERVICE_ACCOUNT)
