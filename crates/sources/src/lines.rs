//! The lines of a text file, however it was saved.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Error;

/// Room for a group line with five million members.
pub(crate) const MAX_LINE_LEN: usize = 128 << 20;
const MAX_FILE_LEN: u64 = 16 << 30;

/// UTF-8 if it is that, and otherwise Windows-1252, of which Latin-1 is a part.
pub(crate) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes)
        .map_or_else(|_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}

pub(crate) struct Lines<'a> {
    name: String,
    reader: BufReader<io::Take<Box<dyn Read + 'a>>>,
    line_end: u8,
    /// Of the line last read.
    pub(crate) number: u32,
}

impl<'a> Lines<'a> {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let failed = |error| Error::at(path.display(), format!("cannot read the file: {error}"));
        let file = File::open(path).map_err(failed)?;
        if file.metadata().map_err(failed)?.len() > MAX_FILE_LEN {
            return Err(Error::at(path.display(), TOO_LARGE));
        }
        Self::new(path.display().to_string(), file)
    }

    /// A byte order mark is dropped, and UTF-16, which PowerShell writes, becomes UTF-8.
    pub(crate) fn new(name: String, file: impl Read + 'a) -> Result<Self, Error> {
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut start = Vec::new();
        if let Err(error) = (&mut text).take(1 << 16).read_to_end(&mut start) {
            return Err(Error::at(name, format!("cannot read the file: {error}")));
        }
        if start.iter().take(16).any(|&byte| byte == 0) {
            return Err(Error::at(name, "this is not text; unpack it, or save it as UTF-8"));
        }
        // A lone CR ends lines only in a file that has no other kind. Elsewhere it is somebody's
        // text, and must not start an entry.
        let line_end =
            if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        let whole: Box<dyn Read + 'a> = Box::new(io::Cursor::new(start).chain(text));
        let reader = BufReader::with_capacity(1 << 16, whole.take(MAX_FILE_LEN + 1));
        Ok(Self { name, reader, line_end, number: 0 })
    }

    /// Puts the next line, without its end, in `line`. Returns whether there was one.
    pub(crate) fn read(&mut self, line: &mut Vec<u8>) -> Result<bool, Error> {
        line.clear();
        self.number = self.number.saturating_add(1);
        let read = (&mut self.reader).take(MAX_LINE_LEN as u64 + 1).read_until(self.line_end, line);
        let read = read.map_err(|error| self.error(format!("cannot read the file: {error}")))?;
        if read > MAX_LINE_LEN {
            return Err(self.too_long());
        }
        if self.reader.get_ref().limit() == 0 {
            return Err(Error::at(&self.name, TOO_LARGE));
        }
        while line.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
        // Files that were joined with `cat` have a mark at the start of each.
        if line.starts_with("\u{feff}".as_bytes()) {
            line.drain(..3);
        }
        Ok(read > 0)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        self.error_at(self.number, problem)
    }

    pub(crate) fn error_at(&self, line: u32, problem: impl std::fmt::Display) -> Error {
        Error::at(format!("{}:{line}", self.name), problem)
    }

    pub(crate) fn too_long(&self) -> Error {
        self.error(
            "the line is longer than 128 MiB, which is whosit's limit; is this the right file?",
        )
    }
}

const TOO_LARGE: &str = "the file is larger than 16 GiB, which is whosit's limit; export less";
