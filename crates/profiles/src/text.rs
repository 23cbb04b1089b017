//! Files as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

/// A file of at most `max_bytes`, decoded.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<String> {
    read_from(File::open(path)?, max_bytes)
}

pub fn read_from(source: impl Read, max_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        let limit = format!("it is over the limit of {} MiB", max_bytes >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, limit));
    }
    Ok(decode(&bytes))
}

/// UTF-8, or what a byte order mark says, or else Windows-1252. Lines end in a line feed.
pub fn decode(bytes: &[u8]) -> String {
    let is_utf8 = Encoding::utf8_valid_up_to(bytes) == bytes.len();
    let (text, ..) = if is_utf8 { UTF_8 } else { encoding_rs::WINDOWS_1252 }.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}
