//! Properties of the readers of LDAP's replies, and of its URLs, bases and filters.

use std::io::{self, Read, Write};

use super::Server;
use super::ber::{ENUMERATED, Elements, INTEGER, OCTET_STRING, SEQUENCE, SET};
use super::ber::{encode, encode_number};
use super::follow::syncrepl;
use super::password::answer;
use super::protocol::{Found, Reply, Request, control, paging};
use super::ranges;
use super::wire::Wire;
use crate::Base;
use crate::entry::Entry;

pub(crate) fn ldap_replies(input: &[u8]) -> bool {
    let mut wire = Wire::new(Replay(input));
    let search = Request::search(&Base::subtree(String::new()), "(a=b)", &[], 0).ok().unwrap();
    let mut batch = Vec::new();
    if wire.send(&search).is_ok() {
        while let Ok(None) = wire.receive(&mut batch) {}
    }
    assert!(batch.len() <= input.len());

    assert!(syncrepl::count_messages(input) <= input.len());
    let (mut for_outcome, mut for_entry, mut entries) = (Elements(input), Elements(input), vec![]);
    while let Some((one, same)) = Reply::read(&mut for_outcome).zip(Reply::read(&mut for_entry)) {
        if let Some(outcome) = one.outcome() {
            let is_let_in = matches!(answer::to_bind(&outcome), Ok(Ok(())));
            assert!(!is_let_in || outcome.code == 0, "only a success lets anybody in");
            _ = answer::to_who_am_i(&outcome);
            _ = answer::to_expiry(Some(&outcome.value), jiff::Timestamp::UNIX_EPOCH);
        }
        if let Some(Found::Entry(entry)) = same.found() {
            entries.push(entry);
        }
    }
    join_ranges(entries);
    for_entry.0.is_empty()
}

/// The later entries are the server's answers for the rest of the first one's values.
fn join_ranges(entries: Vec<Entry<'_>>) {
    let mut entries = entries.into_iter();
    let Some(mut first) = entries.next() else { return };
    let Some(mut rests) = ranges::take_ranges(&mut first) else { return };
    assert!(!ranges::has_range(&first));
    let mut rest = rests.pop();
    while let Some((asked, part)) = rest.as_ref().and_then(|it| it.request()).zip(entries.next()) {
        rest = rest.and_then(|it| it.add(part, &mut first));
        assert_ne!(rest.as_ref().and_then(|it| it.request()), Some(asked), "it would never end");
    }
}

pub(crate) fn ldap_url(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let bases = match Server::parse(text) {
        Ok((server, base)) => {
            assert_eq!(Server::parse(&server.to_string()), Ok((server, None)));
            Ok(Vec::from_iter(base))
        }
        Err(_) => Base::parse_list(text),
    };
    for base in bases.iter().flatten() {
        assert_eq!(Base::try_from(String::from(base.clone())).as_ref(), Ok(base));
        assert!(Request::search(base, &base.narrow("(a=b)"), &[], 0).is_ok());
        _ = base.domain_root();
    }
    bases.is_ok()
}

/// A server that says the same whatever it is asked.
struct Replay<'a>(&'a [u8]);

impl Read for Replay<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Replay<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn replies() -> [Vec<u8>; 3] {
    let string = |text: &str| encode(OCTET_STRING, &[text.as_bytes()]);
    let message = |operation, body: &[&[u8]], controls: &[u8]| {
        let parts = [encode_number(INTEGER, 1), encode(operation, body), encode(0xa0, &[controls])];
        encode(SEQUENCE, &[&parts.concat()])
    };
    let entry = |name, values: [&str; 2], controls: &[u8]| {
        let values = encode(SET, &[&values.map(string).concat()]);
        let attributes = encode(SEQUENCE, &[&encode(SEQUENCE, &[&string(name), &values])]);
        message(0x64, &[&string("cn=hpc,dc=x"), &attributes], controls)
    };
    let result = |operation, code, text, controls: &[u8]| {
        let value = encode(0x8b, &[b"20300102030405Z"]);
        let code = encode_number(ENUMERATED, code);
        message(operation, &[&code, &string(""), &string(text), &value], controls)
    };
    let state = encode(SEQUENCE, &[&encode_number(ENUMERATED, 3), &string("0123456789abcdef")]);
    let state = control("1.3.6.1.4.1.4203.1.9.1.2", false, Some(&state));
    let policy = control(answer::PASSWORD_POLICY, false, Some(b"\x30\x03\x81\x01\x01"));
    [
        vec![
            entry("member;range=0-1", ["a", "b"], &[]),
            entry("member;range=1-*", ["b", "c"], &[]),
            message(0x73, &[&string("ldap://other/dc=y")], &[]),
            result(0x65, 0, "", &paging(0, b"next")),
        ],
        vec![
            entry("entryUUID", ["1", "2"], &state),
            message(0x79, &[&encode(0x81, &[b"\xa1\x03\x01\x01\x00"])], &[]),
            result(0x65, 4096, "refresh", &[]),
        ],
        vec![result(0x61, 49, "80090308, data 775, v1", &[]), result(0x61, 0, "", &policy)],
    ]
    .map(|messages| messages.concat())
}

pub(crate) const NAMES: [&str; 4] = [
    "ldaps://[::1]:636/ou=R%C3%A9seau,dc=x?uid?one?(uid=a*)",
    "ldap+srv://hpc.example.",
    "ou=a,dc=x?base?(& (a=\\28b) (!(c>=1)))?dc=y?subtree?cn:dn:2.5.13.2:=z",
    "dc=example,dc=org",
];
