//! The bearer tokens that a server accepts.

use std::path::{Path, PathBuf};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{Digest, SHA256, digest};
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use tokio::sync::watch;

use crate::{FileError, read_text};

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
        let (digests, result) = match read_text(&self.file, "token file") {
            Ok(text) => {
                let (digests, problem) = parse(text.expose());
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
fn parse(text: &str) -> (Vec<Digest>, Option<String>) {
    const CURE: &str = "make one with `openssl rand -hex 32`";
    let lines = text.lines().map(str::trim).zip(1..);
    let (mut digests, mut problem) = (Vec::new(), None);
    for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
        if digests.len() == MAX_TOKENS {
            return (
                digests,
                Some(format!("it may hold {MAX_TOKENS} tokens at most; remove some")),
            );
        } else if line.len() >= MIN_LEN && line.bytes().all(|it| it.is_ascii_graphic()) {
            digests.push(digest(&SHA256, line.as_bytes()));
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
