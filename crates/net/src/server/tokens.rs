//! The bearer tokens that a server accepts.

use std::path::{Path, PathBuf};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{Digest, SHA256, digest};
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use tokio::sync::watch;
use zeroize::Zeroizing;

use crate::{FileError, read_small};

const MIN_LEN: usize = 16;
const MAX_TOKENS: usize = 1000;

pub struct Tokens {
    file: PathBuf,
    /// Digests have one length, so a comparison does not give away a token's.
    digests: watch::Sender<Vec<Digest>>,
}

impl Tokens {
    /// One to a line. Empty lines, and those that start with `#`, are passed over.
    pub fn read(file: &Path) -> Result<Self, FileError> {
        let tokens = Self { file: file.into(), digests: watch::Sender::default() };
        tokens.reread().map(|()| tokens)
    }

    /// A token that is no longer in the file stops working, whatever else is wrong with the file.
    pub fn reread(&self) -> Result<(), FileError> {
        let (digests, result) = match read_small(&self.file, "token file") {
            Ok(bytes) => {
                let (digests, problem) = parse(&Zeroizing::new(bytes));
                (digests, problem.map_or(Ok(()), |it| Err(FileError::new(&self.file, it))))
            }
            Err(error) => (Vec::new(), Err(error)),
        };
        self.digests.send_replace(digests);
        result
    }

    pub fn admit(&self, headers: &HeaderMap) -> bool {
        let words = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        words.is_some_and(|(scheme, token)| {
            let shown = digest(&SHA256, token.trim().as_bytes());
            let is_same =
                |it: &Digest| verify_slices_are_equal(it.as_ref(), shown.as_ref()).is_ok();
            let is_known = self.digests.borrow().iter().fold(false, |any, it| any | is_same(it));
            is_known && scheme.eq_ignore_ascii_case("bearer")
        })
    }
}

/// The good tokens, and the first problem. That never quotes the file.
fn parse(bytes: &[u8]) -> (Vec<Digest>, Option<String>) {
    const CURE: &str = "make one with `openssl rand -hex 32`";
    // Tokens are ASCII, so in UTF-16 every other byte is zero.
    let bytes: Zeroizing<Vec<u8>> = Zeroizing::new(match bytes {
        [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] => {
            rest.iter().copied().filter(|&byte| byte != 0).collect()
        }
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => rest.to_vec(),
    });
    let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = bytes.split(|&byte| byte == end).map(<[u8]>::trim_ascii).zip(1..);
    let (mut digests, mut problem) = (Vec::new(), None);
    for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with(b"#")) {
        if digests.len() == MAX_TOKENS {
            return (digests, Some(format!("it may hold {MAX_TOKENS} tokens at most")));
        } else if line.len() >= MIN_LEN && line.iter().all(u8::is_ascii_graphic) {
            digests.push(digest(&SHA256, line));
        } else {
            problem.get_or_insert_with(|| {
                format!(
                    "line {number} is no token, which is {MIN_LEN} or more ASCII characters with \
                     no space; {CURE}"
                )
            });
        }
    }
    let problem = problem.or(digests.is_empty().then(|| format!("it holds no token; {CURE}")));
    (digests, problem)
}
