"""A mock of a Windows domain controller, for the two limits that Samba does not have.

It gives at most 1,000 entries for a request, and at most 1,500 values of an attribute. Any bind
succeeds.
"""

from typing import NamedTuple

from harness import ldif
from listener import SEARCH_REQUEST, element, elements, message, receive, result

BASE, SID = "DC=hpc,DC=test", "S-1-5-21-1111111111-2222222222-3333333333"
PARTITIONS = [
    f"ldap://ForestDnsZones.hpc.test/DC=ForestDnsZones,{BASE}",
    f"ldap://DomainDnsZones.hpc.test/DC=DomainDnsZones,{BASE}",
    f"ldap://hpc.test/CN=Configuration,{BASE}",
]
MAX_PAGE_SIZE, MAX_VALUE_RANGE = 1000, 1500
SIZE_LIMIT, NO_SUCH_OBJECT, BUSY = 4, 32, 51

PAGING = b"1.2.840.113556.1.4.319"
BIND_REQUEST, BIND_RESPONSE, ENTRY, DONE, REFERENCE = 0x60, 0x61, 0x64, 0x65, 0x73
INTEGER, STRING, SEQUENCE, SET, CONTROLS = 0x02, 0x04, 0x30, 0x31, 0xA0
AND, OR, NOT, EQUAL, PRESENT = 0xA0, 0xA1, 0xA2, 0xA3, 0x87
GLOBAL_SECURITY_GROUP = -2147483646


def dn(name):
    return f"CN={name},CN=Users,{BASE}"


def user(name, rid):
    return _account("user", name, rid) | {"primaryGroupID": [513], "userAccountControl": [512]}


def group(name, rid, members=()):
    members = [dn(member) for member in members]
    return _account("group", name, rid) | {"groupType": [GLOBAL_SECURITY_GROUP], "member": members}


class RefusedError(Exception):
    """Ends a search with the result code that it is given."""


class Controller:
    """Give `serve` to a `Listener`. The attributes may be changed between requests.

    before_range: called with the first index whenever a later part of a range is asked for
    can_page:     false ignores the paging control
    """

    def __init__(self, accounts):
        self.accounts = {account["name"][0]: account for account in accounts}
        self.references = PARTITIONS
        self.before_range = lambda first: None
        self.can_page = True

    def serve(self, client):
        while request := receive(client):
            [(_, body)] = elements(request)
            (_, number), (operation, body), *controls = elements(body)
            if operation == BIND_REQUEST:
                replies = [result(BIND_RESPONSE)]
            elif operation == SEARCH_REQUEST:
                try:
                    replies = list(self._search(body, _page(controls) if self.can_page else None))
                except RefusedError as refusal:
                    replies = [result(DONE, *refusal.args)]
            else:
                return
            client.sendall(b"".join(message(int.from_bytes(number), reply) for reply in replies))

    def _search(self, request, page):
        (_, base), (_, [scope]), *_, test, (_, wanted) = elements(request)
        base, wanted = base.decode().lower(), [name.decode() for _, name in elements(wanted)]
        for name in wanted:
            if first := _range(name)[1]:
                self.before_range(first)
        found = [item for item in self._within(base, scope) if _matches(item[1], *test)]
        start, size = page or (0, MAX_PAGE_SIZE)
        end = start + min(size, MAX_PAGE_SIZE)
        for name, entry in found[start:end]:
            attributes = [_attribute(*pair) for pair in _selected(entry, wanted)]
            yield element(ENTRY, _string(name), element(SEQUENCE, *attributes))
        is_last = end >= len(found)
        if is_last and scope and base == BASE.lower():
            yield from (element(REFERENCE, _string(url)) for url in self.references)
        if page:
            state = element(SEQUENCE, element(INTEGER, b"\0"), _string("" if is_last else end))
            control = element(SEQUENCE, _string(PAGING), _string(state))
            yield result(DONE) + element(CONTROLS, control)
        else:
            yield result(DONE, 0 if is_last else SIZE_LIMIT)

    def _within(self, base, scope):
        tree = {
            "": {"objectClass": ["top"], "defaultNamingContext": [BASE]},
            BASE: {"objectClass": ["domain", "domainDNS"], "objectSid": [ldif.sid(SID)]},
            **{dn(name): account for name, account in self.accounts.items()},
        }
        itself = [item for item in tree.items() if item[0].lower() == base]
        if not itself:
            raise RefusedError(NO_SUCH_OBJECT)
        return (
            [item for item in tree.items() if item[0].lower().endswith(base)] if scope else itself
        )


class Page(NamedTuple):
    start: int
    size: int


def _page(controls):
    for _, control in elements(b"".join(body for _, body in controls)):
        (_, kind), *_, (_, value) = elements(control)
        if kind == PAGING:
            [(_, state)] = elements(value)
            (_, size), (_, cookie) = elements(state)
            return Page(int(cookie or 0), int.from_bytes(size))
    return None


def _matches(entry, tag, body):
    if tag in (AND, OR, NOT):
        parts = [_matches(entry, *part) for part in elements(body)]
        return {AND: all(parts), OR: any(parts), NOT: not any(parts)}[tag]
    if tag == PRESENT:
        return bool(_values(entry, body.decode()))
    assert tag == EQUAL, f"the mock knows no filter with the tag {tag:#x}"
    (_, name), (_, value) = elements(body)
    return value.lower() in [_bytes(held).lower() for held in _values(entry, name.decode())]


def _selected(entry, wanted):
    for request in wanted:
        name, first = _range(request)
        values = _values(entry, name)
        if first is None and len(values) <= MAX_VALUE_RANGE:
            part = values
        else:
            first = first or 0
            end = first + MAX_VALUE_RANGE
            part = values[first:end]
            name += f";range={first}-{end - 1 if end < len(values) else '*'}"
        if part:
            yield name, part


def _range(request):
    name, _, bounds = request.partition(";range=")
    return name, int(bounds.partition("-")[0]) if bounds else None


def _values(entry, name):
    return next((values for key, values in entry.items() if key.lower() == name.lower()), [])


def _account(kind, name, rid):
    return {
        "objectClass": ["top", kind],
        "name": [name],
        "sAMAccountName": [name],
        "objectSid": [ldif.sid(f"{SID}-{rid}")],
        "objectGUID": [rid.to_bytes(16)],
    }


def _attribute(name, values):
    return element(SEQUENCE, _string(name), element(SET, *map(_string, values)))


def _string(value):
    return element(STRING, _bytes(value))


def _bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()
