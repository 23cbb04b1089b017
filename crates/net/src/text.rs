//! Files that are read whole: no more than a limit, and however an editor saved them.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, fcntl_setfl};

/// The most that a kind of file may hold. `docs/limits.md` lists them all.
#[derive(Clone, Copy)]
pub struct Limit {
    pub mebibytes: u64,
    /// What to do about a larger one.
    pub cure: &'static str,
}

impl Limit {
    /// Of a file that people write.
    pub const WRITTEN: Self = Self { mebibytes: 1, cure: "check that it is the right file" };

    pub fn read(self, path: &Path) -> io::Result<Vec<u8>> {
        // Without the flag, opening a named pipe that has no writer would never return.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let found = file.metadata()?;
        self.check(found.len())?;
        let is_pipe = found.file_type().is_fifo();
        if is_pipe {
            // A writer that was started beside whosit gets a moment to open its end.
            let moment = Timespec { tv_sec: 1, tv_nsec: 0 };
            _ = poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&moment));
        }
        fcntl_setfl(&file, OFlags::empty())?;
        // A buffer that grew would leave copies of a secret behind.
        let bytes = self.fill(Vec::with_capacity(found.len() as usize + 1), file)?;
        if is_pipe && bytes.is_empty() {
            return Err(io::Error::other("it is a pipe, and nothing came through it; name a file"));
        }
        Ok(bytes)
    }

    pub fn read_from(self, source: impl Read) -> io::Result<Vec<u8>> {
        self.fill(Vec::new(), source)
    }

    fn fill(self, mut bytes: Vec<u8>, source: impl Read) -> io::Result<Vec<u8>> {
        source.take((self.mebibytes << 20) + 1).read_to_end(&mut bytes)?;
        self.check(bytes.len() as u64).map(|()| bytes)
    }

    fn check(self, len: u64) -> io::Result<()> {
        let Self { mebibytes, cure } = self;
        if len <= mebibytes << 20 {
            return Ok(());
        }
        let problem = format!("it is over the limit of {mebibytes} MiB; {cure}");
        Err(io::Error::new(io::ErrorKind::FileTooLarge, problem))
    }
}

/// UTF-16 after its byte order mark, and otherwise UTF-8. Lines end in a line feed.
///
/// A line that is not UTF-8 is taken for Windows-1252, by itself: one old comment must not garble
/// the values around it.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let mut text = match (Encoding::for_bom(bytes), std::str::from_utf8(bytes)) {
        (Some((encoding, _)), _) if encoding != UTF_8 => encoding.decode(bytes).0,
        (_, Ok(text)) => text.into(),
        (_, Err(_)) => {
            String::from_iter(bytes.split_inclusive(|byte| b"\r\n".contains(byte)).map(decode_line))
                .into()
        }
    };
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    // Files that were joined with `cat` have a mark at the start of each.
    if text.contains(MARK) {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches(MARK)).collect();
    }
    text
}

/// For the end of a parser's error about `line`. Web pages and mail bring such characters in.
pub fn false_space(line: &str) -> String {
    let space = line.chars().find(|it| it.is_whitespace() && !it.is_ascii()).map(u32::from);
    let hint = |code| format!("; the line has U+{code:04X}, which only looks like a space");
    space.map(hint).unwrap_or_default()
}

fn decode_line(line: &[u8]) -> Cow<'_, str> {
    let line = line.strip_prefix(MARK.as_bytes()).unwrap_or(line);
    std::str::from_utf8(line)
        .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(line).0, Cow::from)
}

const MARK: &str = "\u{feff}";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_has_its_own_encoding_and_mark() {
        let file = b"\xef\xbb\xbf# caf\xe9\r\nhome = /\xc3\xa9quipe\r\xef\xbb\xbf[nss]\n";
        assert_eq!(decode(file), "# café\nhome = /équipe\n[nss]\n");
    }

    #[test]
    fn a_file_may_be_as_long_as_its_limit() {
        let read = |len| Limit::WRITTEN.read_from(io::repeat(b'a').take(len));
        assert_eq!(read(1 << 20).unwrap().len(), 1 << 20);
        assert_eq!(read((1 << 20) + 1).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }
}
