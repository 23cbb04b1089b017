//! What the PAM module and `serve` say on the password socket.
//!
//! A connection carries one request, which is a [`Header`], the name and the password, and then
//! one byte of [`Reply`].

/// In the state folder.
pub const SOCKET_NAME: &str = "password.sock";

/// How long the module waits for the whole exchange.
pub const PATIENCE_SECONDS: u64 = 10;

pub const HEADER_LEN: usize = 5;
pub(crate) const MAX_NAME_LEN: usize = 255;
pub(crate) const MAX_PASSWORD_LEN: usize = 1024;

const VERSION: u8 = 1;

/// There is none for an empty password, which LDAP servers take for an anonymous bind and accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    pub name_len: usize,
    pub password_len: usize,
}

impl Header {
    pub fn new(name: &[u8], password: &[u8]) -> Option<Self> {
        Self::checked(name.len(), password.len())
    }

    pub fn parse([version, a, b, c, d]: [u8; HEADER_LEN]) -> Option<Self> {
        let [name_len, password_len] = [[a, b], [c, d]].map(|it| u16::from_le_bytes(it).into());
        Self::checked(name_len, password_len).filter(|_| version == VERSION)
    }

    pub fn to_bytes(self) -> [u8; HEADER_LEN] {
        let [[a, b], [c, d]] =
            [self.name_len, self.password_len].map(|len| (len as u16).to_le_bytes());
        [VERSION, a, b, c, d]
    }

    fn checked(name_len: usize, password_len: usize) -> Option<Self> {
        ((1..=MAX_NAME_LEN).contains(&name_len) && (1..=MAX_PASSWORD_LEN).contains(&password_len))
            .then_some(Self { name_len, password_len })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Reply {
    Accepted = b'Y',
    Wrong = b'N',
    /// The user is unknown, may not log in or is not the caller, or the request is malformed.
    Refused = b'R',
    TooMany = b'L',
    /// The directory could not be asked.
    Unavailable = b'U',
}

impl Reply {
    pub fn parse(byte: u8) -> Option<Self> {
        [Self::Accepted, Self::Wrong, Self::Refused, Self::TooMany, Self::Unavailable]
            .into_iter()
            .find(|&reply| reply as u8 == byte)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_the_version_and_two_lengths() {
        let header = Header::new(b"alice", &[b'x'; MAX_PASSWORD_LEN]).unwrap();
        assert_eq!(header.to_bytes(), [1, 5, 0, 0, 4]);
        assert_eq!(Header::parse(header.to_bytes()), Some(header));
    }

    #[test]
    fn empty_overlong_and_newer_requests_have_no_header() {
        assert_eq!(Header::new(b"alice", b""), None);
        for bytes in
            [[1, 5, 0, 0, 0], [1, 0, 0, 1, 0], [1, 0, 1, 1, 0], [1, 5, 0, 1, 4], [2, 5, 0, 1, 0]]
        {
            assert_eq!(Header::parse(bytes), None, "{bytes:?}");
        }
    }
}
