//! SASL's security layer (RFC 4422, section 3.7): encrypted messages, each after its length.

use std::io::{self, Cursor, Read, Write};

use super::gssapi::{Context, Protection, Status};

/// The most that the three bytes of RFC 4752 can announce.
pub(super) const MAX_MESSAGE_LEN: u32 = 0xff_ffff;

/// More than any of Kerberos's ciphers adds to a message.
const OVERHEAD: usize = 128;

/// The keys that both sides agreed to encrypt with.
pub struct Seal {
    context: Context,
    max_write: usize,
}

impl Seal {
    pub(super) fn new(context: Context, server_limit: u32) -> Self {
        Self { context, max_write: (server_limit as usize).saturating_sub(OVERHEAD).max(OVERHEAD) }
    }

    pub fn around<S: Read + Write>(self, stream: S) -> impl Read + Write {
        Sealed { seal: self, stream, unread: Cursor::default() }
    }
}

struct Sealed<S> {
    seal: Seal,
    stream: S,
    unread: Cursor<Vec<u8>>,
}

impl<S: Read> Read for Sealed<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            let mut len = [0; 4];
            self.stream.read_exact(&mut len)?;
            let len = u32::from_be_bytes(len);
            if len > MAX_MESSAGE_LEN {
                return Err(io::Error::other("a reply is not sealed by Kerberos as agreed"));
            }
            let mut token = vec![0; len as usize];
            self.stream.read_exact(&mut token)?;
            let bytes = self.seal.context.unwrap(&token, Protection::Sealed).map_err(broken)?;
            self.unread = Cursor::new(bytes);
        }
        self.unread.read(buffer)
    }
}

impl<S: Write> Write for Sealed<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(self.seal.max_write)];
        let token = self.seal.context.wrap(bytes, Protection::Sealed).map_err(broken)?;
        self.stream.write_all(&[&(token.len() as u32).to_be_bytes()[..], &token].concat())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

fn broken(status: Status) -> io::Error {
    io::Error::other(format!("Kerberos's seal is broken ({status})"))
}
