//! Walks BER (X.690) in place, as far as LDAP uses it: one-byte tags and definite lengths.
//!
//! The LDAP libraries build a tree with an allocation for every value. With a million memberships
//! that alone takes twice as long as the server needs to send them.

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const ENUMERATED: u8 = 0x0a;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;

/// The elements that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a>(pub(super) &'a [u8]);

impl<'a> Elements<'a> {
    /// The next tag and its contents.
    pub(super) fn any(&mut self) -> Option<(u8, &'a [u8])> {
        let (&[tag, first], rest) = self.0.split_first_chunk()?;
        let (digits, rest) = rest.split_at_checked(length_digits(first)?)?;
        let (contents, rest) = rest.split_at_checked(length(first, digits))?;
        self.0 = rest;
        Some((tag, contents))
    }

    /// The next element's contents, if it has this tag. Otherwise nothing is read.
    pub(super) fn take(&mut self, tag: u8) -> Option<&'a [u8]> {
        (self.0.first() == Some(&tag)).then(|| self.any())?.map(|(_, contents)| contents)
    }

    pub(super) fn within(&mut self, tag: u8) -> Option<Self> {
        self.take(tag).map(Self)
    }

    pub(super) fn number(&mut self, tag: u8) -> Option<u32> {
        let digits = self.take(tag).filter(|digits| (1..=4).contains(&digits.len()))?;
        Some(big_endian(digits))
    }

    /// Reads all that is left with `one`.
    pub(super) fn all<T>(mut self, mut one: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.0.is_empty() {
            items.push(one(&mut self)?);
        }
        Some(items)
    }
}

/// How many more bytes a length takes after its first.
pub(super) fn length_digits(first: u8) -> Option<usize> {
    match first {
        ..=0x7f => Some(0),
        0x81..=0x84 => Some(usize::from(first & 0x7f)),
        _ => None,
    }
}

pub(super) fn length(first: u8, digits: &[u8]) -> usize {
    if digits.is_empty() { usize::from(first) } else { big_endian(digits) as usize }
}

fn big_endian(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |number, &digit| number << 8 | u32::from(digit))
}

/// An element whose contents are `parts`, joined.
pub(super) fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let len = parts.iter().map(|part| part.len()).sum::<usize>();
    let mut element = Vec::with_capacity(len + 6);
    match u8::try_from(len) {
        Ok(short @ ..0x80) => element.extend([tag, short]),
        _ => element.extend([tag, 0x84].into_iter().chain((len as u32).to_be_bytes())),
    }
    parts.iter().for_each(|part| element.extend(*part));
    element
}

pub(super) fn encode_number(tag: u8, number: u32) -> Vec<u8> {
    // Two's complement in the fewest bytes, so a top bit that is set needs a zero before it.
    let len = number.checked_ilog2().map_or(1, |top| (top as usize + 1) / 8 + 1);
    encode(tag, &[&u64::from(number).to_be_bytes()[8 - len..]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_the_fewest_bytes_and_stay_positive() {
        for (number, bytes) in [(0, &[0][..]), (127, &[127]), (128, &[0, 128]), (1000, &[3, 232])] {
            assert_eq!(encode_number(INTEGER, number)[2..], *bytes);
            assert_eq!(Elements(&encode_number(INTEGER, number)).number(INTEGER), Some(number));
        }
    }

    #[test]
    fn a_length_is_never_trusted() {
        let long = encode(OCTET_STRING, &[&[7; 300]]);
        assert_eq!(Elements(&long).take(OCTET_STRING), Some(&[7; 300][..]));
        assert!((0..long.len()).all(|len| Elements(&long[..len]).any().is_none()));
        assert!(Elements(&[SEQUENCE, 0x80, 0, 0]).any().is_none());
    }
}
