//! Properties of the readers of keytabs and of DNS's answers.

use crate::kerberos::fuzzing::keytab;
use crate::srv;

whosit_fuzzing::targets! {
    keytab: [
        b"\x05\x02\0\0\0\x12\0\x02\0\x01R\0\x04host\0\x01a\0\0\0\x01\xff\xff\xff\xfe\0\0\
          \0\0\0\x09\0\x01\0\x01R\0\x02A$",
    ],
    srv_answer: [
        b"\0\x01\x81\x80\0\x01\0\x02\0\0\0\0\x01x\x03org\0\0\x21\0\x01\
          \xc0\x0c\0\x21\0\x01\0\0\0\x3c\0\x0a\0\x01\0\x64\x01\x85\x01a\xc0\x0c\
          \xc0\x0c\0\x21\0\x01\0\0\0\x3c\0\x0a\0\x01\0\0\x01\x85\x01B\xc0\x0c",
    ],
}

fn srv_answer(reply: &[u8]) -> bool {
    let Some(targets) = srv::targets(reply) else { return false };
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_');
    assert!(targets.iter().all(|it| !it.host.is_empty() && it.host.bytes().all(is_plain)));
    let ordered = srv::ordered(targets.clone(), |most| most);
    assert!(ordered.len() == targets.len() && targets.iter().all(|it| ordered.contains(it)));
    !targets.is_empty()
}
