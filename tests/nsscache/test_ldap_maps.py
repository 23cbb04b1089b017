"""Shadow, SSH keys, netgroups and automount maps from slapd and LDIF, beside the real SSSD."""

import json

import pytest

from harness import ldif, real_sssd
from harness.churn import NO_GUARD
from harness.commands import BINARY, DONE, FAILED, HELD, output, run
from harness.ldif import BASE
from harness.machine import NSSWITCH, SNAPSHOT
from harness.polling import wait_for
from harness.slapd import SYNCPROV, Slapd
from harness.sssd_conf import sssd_conf
from ldap_maps import (
    BIS,
    HASH,
    MOUNTS,
    NETGROUPS,
    OLD_MOUNTS,
    SCHEMA,
    automount_map,
    automounts_of_sssd,
    directory,
    key,
    netgroup,
    triples,
)

FURTHER = ["shadow", "sshkey", "netgroup", "automount"]
ALL_MAPS = f"maps = {['passwd', 'group', *FURTHER]}"
OLD_SCHEMA = f'[source.automount]\nbase = "{OLD_MOUNTS}"\nmaster = "auto_master"'
KEYS = [f"alice:{key(1)}", f"alice:{key(2)}"]
SERVICES = {"services": "nss, ssh, autofs"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Slapd(tmp_path_factory.mktemp("slapd"), directory(), config=[SCHEMA])
    server.start()
    yield server
    server.kill()


@pytest.fixture
def sync(whosit, tmp_path):
    def sync(config):
        (tmp_path / "config").write_text(config)
        return whosit("sync", "--config", tmp_path / "config")

    return sync


def source(server, *lines):
    return "\n".join(["[[source]]", f'from = "{server.url}"', "start_tls = false", *lines, ""])


def get(name, *arguments):
    return output(BINARY, "get", name, *arguments).splitlines()


def netgroup_names(*arguments):
    return [line.split()[0] for line in get("netgroup", *arguments)]


def test_by_default_only_keys_are_added_and_no_password_is_asked_for(server, sync):
    before = len(server.log())
    assert sync(source(server)).status == DONE
    assert [get(name) for name in FURTHER] == [[], KEYS, [], []]
    asked = server.log()[before:]
    assert "sshPublicKey" in asked
    assert "userPassword" not in asked
    assert "nisNetgroup" not in asked


def test_shadow_takes_only_crypt_hashes_and_keeps_a_zero(server, sync):
    result = sync(source(server, ALL_MAPS, OLD_SCHEMA))
    assert get("shadow") == [f"alice:{HASH}:0:0:90::::", "bob:*:::::::", "carol:*:::::::"]
    assert HASH not in result.stdout + result.stderr
    assert HASH.encode() not in SNAPSHOT.read_bytes()


def test_ldif_gives_what_its_server_does(server, sync, whosit, tmp_path):
    sync(source(server, ALL_MAPS, OLD_SCHEMA))
    expected = [get(name) for name in FURTHER]
    assert all(expected)
    (tmp_path / "dump.ldif").write_text(server.slapcat())
    (tmp_path / "toml").write_text(f'[[source]]\nfrom = "dump.ldif"\n{ALL_MAPS}\n{OLD_SCHEMA}')
    state = ["--state", tmp_path / "state"]
    whosit.ok("sync", "--config", tmp_path / "toml", *state)
    assert [get(name, *state) for name in FURTHER] == expected


def test_a_bad_entry_of_ldif_costs_only_itself(sync, tmp_path):
    entries = ldif.user("alice", 10001) + ldif.user("bob", 10002, shadowMax="soon")
    entries += netgroup("nodes", ["(a,-,)", "(b,-)", "admins"])
    entries += automount_map(BIS, "auto.home", {"good": "nas:/good", "bad": None})
    (tmp_path / "dump.ldif").write_text(entries)
    result = sync(f'[[source]]\nfrom = "dump.ldif"\n{ALL_MAPS}')
    for cause in ["shadowMax is not a number", "`(b,-)`", "`admins`", "no automountInformation"]:
        assert cause in result.stderr
    assert get("shadow") == ["alice:*:::::::"]
    assert get("passwd", "bob")
    assert get("netgroup")[0].split() == ["nodes", "(a,-,)"]
    assert get("automount") == ["auto.home good nas:/good"]


def test_attributes_are_settings_and_a_map_can_have_its_own_search(server, sync, tmp_path):
    lines = ['users.ssh_key = "ipaSshPubKey"', "[source.map.shadow]", f'from = "{server.url}"']
    lines += ["start_tls = false", f'base = "{BASE}??(uid=alice)"', 'shadow.warn = "shadowMax"']
    assert sync(source(server, *lines)).status == DONE
    assert get("sshkey") == [f"alice:{key(3)}"]
    assert get("shadow") == [f"alice:{HASH}:0:0:90:90:::"]


def test_export_writes_maps_that_name_each_other_by_path(server, sync, whosit, tmp_path):
    sync(source(server, ALL_MAPS, OLD_SCHEMA))
    folder = tmp_path / "maps"
    whosit.ok("export", "automount", folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "auto.master": f"/home file:{folder}/auto.home -nosuid\n",
        "auto.home": "* nas:/home/&\n",
    }
    assert whosit.ok("export", "automount", folder) == ""


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "ldap_schema": "rfc2307bis",
            "ldap_user_ssh_public_key": "ipaSshPubKey",
            "ldap_netgroup_search_base": NETGROUPS,
        },
        {
            "ldap_schema": "ipa",
            "ldap_autofs_search_base": f"{OLD_MOUNTS}?onelevel??{MOUNTS}?onelevel?",
            "ldap_autofs_map_name": "ou",
            "ldap_autofs_entry_key": "cn",
        },
    ],
    ids=["rfc2307", "rfc2307bis", "options"],
)
def test_the_real_sssd_gives_the_same_maps(server, whosit, options):
    names = ["admins", "wheel", "nodes", "all", "outside", "ALL", "gone"]
    maps = ["auto.master", "auto.nis", "auto.bis", "auto.direct", "auto.home"]
    real_sssd.configure(sssd_conf(server.url, sssd=SERVICES, **options), {})
    with real_sssd.running():
        for pipe in ["ssh", "autofs"]:
            wait_for((real_sssd.STATE / "pipes" / pipe).is_socket, f"SSSD's {pipe} service")
        NSSWITCH.write_text("passwd: sss\nnetgroup: sss\n")
        keys = output("sss_ssh_authorizedkeys", "alice").splitlines()
        expected = sorted(f"alice:{it}" for it in keys), triples(*names), automounts_of_sssd(*maps)
    assert all(expected)

    whosit.ok("sync", "--config", real_sssd.CONFIG)
    whosit.ok("install")
    mounts = sorted(run(BINARY, "get", "automount", *maps).stdout.splitlines())
    assert (get("sshkey"), triples(*names), mounts) == expected
    assert get("shadow") == []


def test_convert_carries_the_options_that_check_calls_honoured(server, sync, whosit, tmp_path):
    options = {
        "ldap_user_ssh_public_key": "ipaSshPubKey",
        "ldap_user_shadow_warning": "shadowMax",
        "ldap_netgroup_search_base": NETGROUPS,
        "ldap_netgroup_member": "description",
        "autofs_provider": "ldap",
        "ldap_autofs_map_master_name": "auto.nis",
    }
    before = len(server.log())
    sync(sssd_conf(server.url, ldap_pwd_policy="shadow", **options))
    assert get("shadow", "alice") == ["alice:*:0:0:90:90:::"]
    assert "userPassword" not in server.log()[before:]

    config = ["--config", tmp_path / "config"]
    notes = json.loads(whosit("config", "check", *config, "--json").stdout)["settings"]
    assert {it["verdict"] for it in notes if it["key"] in options} == {"honoured"}
    toml = whosit.ok("config", "convert", *config, "--password-file", tmp_path / "password")
    (tmp_path / "toml").write_text(toml)
    state = ["--state", tmp_path / "state"]
    whosit.ok("sync", "--config", tmp_path / "toml", *state)
    assert [get(name, *state) for name in FURTHER] == [get(name) for name in FURTHER]


def test_freeipas_maps_come_from_its_own_trees(sync, start_slapd):
    compat, mounts = f"cn=compat,{BASE}", f"cn=automount,{BASE}"
    containers = [compat, f"cn=ng,{compat}", mounts, f"cn=default,{mounts}", f"cn=lab,{mounts}"]
    entries = [ldif.entry(it, objectClass="device", cn=it.split(",")[0][3:]) for it in containers]
    entries.append(netgroup("hosts", ["(node1,-,example.org)"], parent=containers[1]))
    entries += [automount_map(BIS, "auto.a", {"a": f"{it[3:6]}:/"}, it) for it in containers[3:]]
    server = start_slapd(directory() + "".join(entries), config=[SCHEMA])
    options = {"id_provider": "ipa", "ipa_server": f"127.0.0.1:{server.port}"}
    assert sync(sssd_conf(None, ipa_automount_location="lab", **options)).status == DONE
    assert get("sshkey") == [f"alice:{key(3)}"]
    assert netgroup_names() == ["hosts"]
    assert get("automount") == ["auto.a a lab:/"]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"ldap_netgroup_search_base": f"ou=Gone,{BASE}"}, "no such base"),
        ({"ldap_netgroup_search_base": "not a base"}, ""),
        ({"ldap_search_base": "dc=gone"}, ""),
    ],
)
def test_a_missing_base_costs_an_sssd_conf_no_user(server, sync, options, warning):
    bases = {"ldap_user_search_base": ldif.USERS, "ldap_group_search_base": ldif.GROUPS}
    result = sync(sssd_conf(server.url, sssd=SERVICES, **bases, **options))
    assert (result.status, len(get("passwd")), get("netgroup")) == (DONE, 3, [])
    assert warning in result.stderr


def test_a_search_that_is_cut_short_serves_no_part_of_a_map(start_slapd, sync):
    server = start_slapd(directory(), config=[SCHEMA, "sizelimit 5"])
    assert sync(sssd_conf(server.url)).status == DONE
    before = get("netgroup")
    server.apply(netgroup("fifth") + netgroup("sixth") + ldif.user("dave", 10004))

    result = sync(source(server, 'maps = ["passwd", "group", "netgroup"]'))
    assert (result.status, len(get("passwd"))) == (FAILED, 3)
    result = sync(sssd_conf(server.url))
    assert (result.status, len(get("passwd"))) == (HELD, 4)
    assert "size limit" in result.stderr
    assert get("netgroup") == before


@pytest.mark.parametrize("database", [SYNCPROV, []], ids=["syncrepl", "timestamp"])
def test_serve_follows_every_map(start_slapd, start_serve, database):
    server = start_slapd(directory(), config=[SCHEMA], database=database)
    serve = start_serve(
        source(server, ALL_MAPS, OLD_SCHEMA, NO_GUARD), poll_interval=3600 if database else 0.1
    )
    state, alice = ["--state", serve.state], ldif.user_dn("alice")
    home = f"cn=/,ou=auto.home,{OLD_MOUNTS}"
    for change, name, line in [
        (ldif.change(alice, "replace", "sshPublicKey", key(4)), "sshkey", f"alice:{key(4)}"),
        (ldif.change(alice, "replace", "userPassword", "{crypt}$6$new"), "shadow", "$6$new"),
        (netgroup("new", ["(new,-,)"]), "netgroup", "(new,-,)"),
        (ldif.change(home, "replace", "automountInformation", "new:/&"), "automount", "new:/&"),
    ]:
        server.apply(change)
        serve.wait_for(lambda name=name, line=line: line in "".join(get(name, *state)), line)
    assert get("sshkey", *state) == [f"alice:{key(4)}"]
    server.apply(ldif.deletion(f"cn=new,{NETGROUPS}"))
    serve.wait_for(lambda: "new" not in netgroup_names(*state), "the netgroup to go")
    assert serve.metric("whosit_source_full_reads_total") == 1
