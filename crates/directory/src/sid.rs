//! Windows security identifiers, as far as they name the accounts of a domain.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `S-1-5-21-a-b-c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DomainSid([u32; 3]);

/// `S-1-5-21-a-b-c-RID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sid {
    pub domain: DomainSid,
    pub rid: u32,
}

impl DomainSid {
    /// Reads the binary form or the text.
    pub fn parse(value: &[u8]) -> Option<Self> {
        match numbers(value)?[..] {
            [5, 21, a, b, c] => Some(Self([a, b, c])),
            _ => None,
        }
    }
}

impl Sid {
    /// Reads the binary form or the text. The inner `None` is for a SID of no domain, such as that
    /// of a BUILTIN group.
    pub fn parse(value: &[u8]) -> Option<Option<Self>> {
        Some(match numbers(value)?[..] {
            [5, 21, a, b, c, rid] => Some(Self { domain: DomainSid([a, b, c]), rid }),
            _ => None,
        })
    }
}

/// The authority, and then each sub-authority.
fn numbers(value: &[u8]) -> Option<Vec<u32>> {
    match value {
        [b'S' | b's', b'-', b'1', b'-', rest @ ..] => {
            let number = |text: &str| text.parse().ok().filter(|_| !text.starts_with('+'));
            std::str::from_utf8(rest).ok()?.split('-').map(number).collect()
        }
        [1, count, 0, 0, a, b, c, d, rest @ ..] if rest.len() == usize::from(*count) * 4 => {
            let rest = rest.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
            Some([u32::from_be_bytes([*a, *b, *c, *d])].into_iter().chain(rest).collect())
        }
        _ => None,
    }
}

impl TryFrom<String> for DomainSid {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(text.as_bytes()).ok_or_else(|| {
            format!("`{text}` is not the SID of a domain; write S-1-5-21- and three numbers")
        })
    }
}

impl From<DomainSid> for String {
    fn from(sid: DomainSid) -> Self {
        sid.to_string()
    }
}

impl fmt::Display for DomainSid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c] = self.0;
        write!(f, "S-1-5-21-{a}-{b}-{c}")
    }
}

impl fmt::Display for Sid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.domain, self.rid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BINARY: &[u8] =
        b"\x01\x05\0\0\0\0\0\x05\x15\0\0\0\x01\0\0\0\x02\0\0\0\xff\xff\xff\xff\xd1\x07\0\0";

    #[test]
    fn both_forms_give_the_same_sid() {
        let text = "S-1-5-21-1-2-4294967295-2001";
        assert_eq!(Sid::parse(BINARY), Sid::parse(text.as_bytes()));
        assert_eq!(Sid::parse(BINARY).unwrap().unwrap().to_string(), text);
    }

    #[test]
    fn a_cut_or_garbled_value_is_no_sid() {
        for value in
            [&BINARY[..27], &BINARY[..24], b"", b"S-1-5-21-1-2-3-", b"S-1-5-21-1-2-3-4294967296"]
        {
            assert_eq!(Sid::parse(value), None);
        }
    }
}
