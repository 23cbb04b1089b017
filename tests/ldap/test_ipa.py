"""id_provider = ipa, on a slapd with FreeIPA's layout."""

import json

import pytest

import configs
import served
from freeipa import (
    ACCOUNTS,
    DOMAIN,
    FIRST_ID,
    HOST,
    HOST_DN,
    MEMBERS,
    REALM,
    SCHEMA,
    TRUSTS,
    UIDS,
    VIEWS,
    directory,
    dn,
    entry,
)
from harness import ldif, real_sssd
from harness.accounts import accounts, groups
from harness.commands import DONE, FAILED, HELD, output

NESTED = {f"nest{level}" for level in range(6)}
TRUST = entry(f"cn=corp.test,cn=ad,{TRUSTS}", ["ipaNTTrustedDomain"])
VIEW_DN = f"cn=legacy,{VIEWS}"


@pytest.fixture
def start_ipa(start_slapd):
    return lambda **options: start_slapd(
        directory(), schema="rfc2307bis", config=[f"include {SCHEMA}"], **options
    )


@pytest.fixture
def ipa(start_ipa):
    """A server that the config names."""
    server = start_ipa()
    configure(server)
    return server


def configure(server, **options):
    defaults = {
        "id_provider": "ipa",
        "ipa_server": f"127.0.0.1:{server.port}",
        "ipa_domain": DOMAIN,
        "ipa_hostname": HOST,
        "ldap_uri": None,
        "ldap_search_base": None,
        "ldap_id_use_start_tls": "false",
    }
    configs.write_sssd(server.url, **defaults | options)


def assign_view(server, host_dn):
    view = entry(VIEW_DN, ["ipaIDView"])
    server.apply(view + ldif.change(host_dn, "add", "ipaAssignedIDView", VIEW_DN))


# The nesting level cuts SSSD's member lists short, though not what it grants.
@pytest.mark.parametrize(("level", "listed"), [(2, list(MEMBERS)), (0, ["research", "nest0"])])
def test_the_real_sssd_gives_the_same_accounts(
    start_ipa, authority, whosit, tmp_path, level, listed
):
    # SSSD's provider knows no other port and no simple bind. It wants a keytab even if it binds
    # by certificate.
    start_ipa(port=389, tls=authority.issue(), client_ca=authority.certificate)
    keytab, client = tmp_path / "keytab", authority.issue(HOST)
    output(
        "ktutil",
        stdin=f"addent -password -p host/{HOST}@{REALM} -k 1 -e aes256-cts\nx\nwkt {keytab}\n",
    )
    lines = [
        *["[sssd]", "services = nss", f"domains = {DOMAIN}", f"[domain/{DOMAIN}]"],
        f"ldap_group_nesting_level = {level}",
        *["id_provider = ipa", "ipa_server = 127.0.0.1", f"ipa_hostname = {HOST}"],
        *[f"ldap_krb5_keytab = {keytab}", "ldap_krb5_init_creds = false"],
        *["ldap_sasl_mech = EXTERNAL", "ldap_id_use_start_tls = true"],
        f"ldap_tls_cacert = {authority.certificate}",
        *[f"ldap_tls_cert = {client.certificate}", f"ldap_tls_key = {client.key}"],
    ]
    names = [*UIDS, "staged", "preserved", "ALICE", "alice@mail.test"]
    names += [f"alice@{DOMAIN}", f"alice@{REALM}", f"{DOMAIN}\\alice", "EXAMPLE\\alice"]
    group_keys = [*listed, "alice", UIDS["bob"], FIRST_ID + 100, "helpdesk", "RESEARCH"]

    real_sssd.configure("\n".join(lines) + "\n", {})
    with real_sssd.running():
        expected = accounts(names), groups(group_keys)
    whosit.ok("sync", "--config", real_sssd.CONFIG)
    assert (accounts(names), groups(group_keys)) == expected
    assert served.groups_of("deep") == {"deep", "everyone", *NESTED}


def test_compat_staged_and_preserved_entries_are_not_read(ipa, whosit):
    status, _, stderr = whosit("sync")
    assert (status, stderr) == (DONE, "")
    assert served.users() == sorted(UIDS)
    posix_groups = [name for name, (gid, _) in MEMBERS.items() if gid]
    assert sorted(name for name, *_ in served.entries("group")) == sorted([*UIDS, *posix_groups])


def test_groups_without_a_gid_pass_their_members_on(ipa, whosit):
    whosit.ok("sync")
    assert served.groups_of("bob") == {"bob", "above-plain", "everyone"}


@pytest.mark.parametrize("base", [ldif.BASE, ACCOUNTS])
def test_a_search_base_beats_the_domains_name(ipa, whosit, base):
    configure(ipa, ipa_domain="other.test", ldap_search_base=base)
    whosit.ok("sync")
    assert served.uid("alice") == UIDS["alice"]


def test_whosit_toml_has_the_schema_too(ipa, whosit):
    configs.write(ipa.url, schema="ipa", base=ACCOUNTS)
    whosit.ok("sync")
    assert served.users() == sorted(UIDS)
    assert served.groups_of("deep") == {"deep", "everyone", *NESTED}


def test_a_locked_account_resolves_and_is_marked(ipa, whosit):
    whosit.ok("sync")
    records = json.loads(whosit.ok("get", "passwd", "alice", "locked", "--json"))["entries"]
    assert [record["disabled"] for record in records] == [False, True]
    assert served.groups_of("locked") == {"locked", "research", "everyone"}


def test_the_unique_id_tells_a_rename_from_a_new_holder_of_the_uid(ipa, whosit):
    whosit.ok("sync")
    ipa.apply(ldif.entry(dn("bob"), changetype="modrdn", newrdn="uid=robert", deleteoldrdn=1))
    whosit.ok("sync")
    assert served.uid("robert") == UIDS["bob"]

    ipa.apply(
        ldif.change(dn("alice"), "replace", "ipaUniqueID", "11111111-2222-3333-4444-555555555555")
        + ldif.entry(dn("alice"), changetype="modrdn", newrdn="uid=eve", deleteoldrdn=1)
    )
    status, stdout, _ = whosit("sync", "--json")
    assert status == HELD
    assert any("would change hands" in hold["summary"] for hold in json.loads(stdout)["holds"])


@pytest.mark.parametrize("base", [None, ACCOUNTS])
def test_a_trust_is_refused_unless_subdomains_are_off(ipa, whosit, base):
    configure(ipa, ldap_search_base=base)
    whosit.ok("sync")
    ipa.apply(TRUST)
    error = served.failed_sync()
    assert "corp.test" in error
    assert "subdomains_provider = none" in error

    configure(ipa, ldap_search_base=base, subdomains_provider="none")
    assert "unchanged" in whosit.ok("sync")


def test_a_server_without_the_container_of_trusts_has_none(ipa, whosit):
    ipa.apply(ldif.deletion(f"cn=ad,{TRUSTS}") + ldif.deletion(TRUSTS))
    whosit.ok("sync")
    assert served.users() == sorted(UIDS)


def test_a_view_on_this_host_is_refused(ipa, whosit):
    whosit.ok("sync")
    assign_view(ipa, HOST_DN)
    error = served.failed_sync()
    assert "legacy" in error
    assert HOST in error


def test_a_view_on_another_host_does_not_matter(ipa, whosit):
    other = HOST_DN.replace("node1", "node2")
    ipa.apply(entry(other, ["ipaHost"]))
    assign_view(ipa, other)
    whosit.ok("sync")
    assert served.users() == sorted(UIDS)


def test_server_mode_is_refused(ipa, whosit):
    configure(ipa, ipa_server_mode="true")
    assert "ipa_server_mode" in served.failed_sync()
    assert whosit("config", "check").status == FAILED


def test_host_based_access_is_reported_as_not_enforced(ipa, whosit):
    configure(ipa, access_provider="ipa")
    report = whosit("config", "check").stdout.splitlines()
    assert any("access_provider" in line and "not enforced" in line for line in report)
    status, _, warnings = whosit("sync")
    assert status == DONE
    assert "access_provider" in warnings
