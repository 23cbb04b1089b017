"""Servers that are found by DNS: Samba's, with records that each test adds."""

import base64
import re
import socket
from contextlib import ExitStack

import pytest
from samba.dcerpc import dnsp
from samba.ndr import ndr_pack
from tests.ldap import configs, people

from harness.commands import DONE, FAILED
from harness.domain import BASE, CONTROLLER, NAME, RESOLV_CONF
from harness.ports import unused_port
from member import with_hosts

SITE = f"paris._sites.{NAME}"
ZONE = f"DC={NAME},CN=MicrosoftDNS,DC=DomainDnsZones,{BASE}"


@pytest.fixture
def publish(domain):
    """Makes these the records of `SITE`, each a host and a port, the most preferred first."""
    dn = f"DC=_ldap._tcp.paris._sites,{ZONE}"

    def publish(*targets):
        undo.close()
        records = [srv_record(priority, *target) for priority, target in enumerate(targets)]
        domain.apply(f"dn: {dn}\nobjectClass: dnsNode\n" + "".join(reversed(records)))
        undo.callback(domain.apply, f"dn: {dn}\nchangetype: delete\n")
        undo.enter_context(with_hosts(*(host for host, _ in targets if host)))

    with ExitStack() as undo:
        yield publish


@pytest.fixture
def name_server(domain):
    """Replaces resolv.conf with one that names this address."""
    before = RESOLV_CONF.read_text()
    yield lambda address: RESOLV_CONF.write_text(f"nameserver {address}\n")
    RESOLV_CONF.write_text(before)


def srv_record(priority, host, port):
    target = dnsp.srv()
    target.wPriority, target.wWeight, target.wPort, target.nameTarget = priority, 1, port, host
    record = dnsp.DnssrvRpcRecord()
    record.wType, record.rank, record.data = dnsp.DNS_TYPE_SRV, dnsp.DNS_RANK_ZONE, target
    return f"dnsRecord:: {base64.b64encode(ndr_pack(record)).decode()}\n"


@pytest.mark.parametrize("scheme", ["ldap+srv", "ldaps+srv"])
@pytest.mark.parametrize("name", [NAME, f"Default-First-Site-Name._sites.{NAME}"])
def test_the_domains_own_records_lead_to_the_controller(member, scheme, name):
    assert "instead of" not in member.reads(f"{scheme}://{name}")


def test_targets_are_tried_by_priority_even_if_too_many_for_udp(member, publish):
    dead = [(f"{number}-{'x' * 50}.{NAME}", unused_port()) for number in range(12)]
    publish(*dead)
    tried = re.findall(r"ldap://(\S+): ", member.fails(f"ldap+srv://{SITE}"))
    assert tried == [f"{host}:{port}" for host, port in dead]


def test_a_dead_target_gives_way_to_the_next(member, publish):
    port = unused_port()
    publish((f"dead.{NAME}", port), (CONTROLLER, 389), (f"spare.{NAME}", port))
    warnings = member.reads(f"ldap+srv://{SITE}")
    assert f"read ldap://{CONTROLLER} instead of ldap://dead.{NAME}:{port}" in warnings
    assert "spare" not in warnings


def test_a_server_that_is_listed_and_also_found_is_tried_once(member, publish):
    port = unused_port()
    publish((CONTROLLER, port))
    error = member.fails([f"ldap://{CONTROLLER}:{port}", f"ldap+srv://{SITE}"])
    assert error.count("while connecting") == 1


def test_a_domain_with_no_records_gives_way_to_the_next_server(member):
    warnings = member.reads([f"ldap+srv://{SITE}", f"ldap://{CONTROLLER}"])
    assert f"DNS names no server in _ldap._tcp.{SITE}" in warnings


def test_the_root_as_a_target_means_that_there_is_no_server(member, publish):
    publish(("", 389), (CONTROLLER, 389))
    assert "instead of" not in member.reads(f"ldap+srv://{SITE}")
    publish(("", 389))
    assert "DNS names no server" in member.fails(f"ldap+srv://{SITE}")


def test_a_target_outside_the_domain_is_not_contacted(member, publish):
    publish((f"not{NAME}", 389))
    assert f"only servers outside {NAME}, such as not{NAME}" in member.fails(f"ldaps+srv://{SITE}")


def test_the_certificate_must_be_for_the_target(member, publish):
    publish((f"alias.{NAME}", 389))
    error = member.fails(f"ldaps+srv://{SITE}")
    assert f"ldaps://alias.{NAME}: TLS failed" in error
    assert "a name that its certificate has" in error


def test_new_records_cannot_lead_back_to_plain_text(whosit, publish, start_slapd, authority):
    old, new = f"old.{NAME}", f"new.{NAME}"
    secure = start_slapd(people.EVERYONE, tls=authority.issue(old, [f"DNS:{old}"]))
    configs.write(f"ldap+srv://{SITE}", start_tls=None, tls={"ca_file": authority.certificate})
    publish((old, secure.port))
    assert whosit("sync").status == DONE
    publish((new, start_slapd(people.EVERYONE).port))
    status, _, error = whosit("sync")
    assert status == FAILED
    assert f"ldap+srv://{SITE} has offered TLS before" in error


def test_a_name_server_that_hangs_costs_a_time_out(member, name_server):
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.3", 53))
        name_server("127.0.0.3")
        error = member.fails(f"ldap+srv://{NAME}", "connect_timeout = 1")
    assert "timed out after 1 s while asking DNS" in error


def test_a_name_server_that_is_down_is_not_taken_for_an_empty_domain(member, name_server):
    name_server("127.0.0.3")
    assert "no name server gave an answer" in member.fails(f"ldap+srv://{NAME}")
