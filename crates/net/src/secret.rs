//! Passwords that do not show in logs and are wiped after use.

use std::fmt;
use std::path::PathBuf;

use zeroize::Zeroizing;

use crate::{FileError, read_small};

#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Zeroizing<String>);

impl Secret {
    pub fn new(text: String) -> Self {
        Self(Zeroizing::new(text))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Password {
    File(PathBuf),
    /// Written in another tool's config.
    Inline(Secret),
}

impl Password {
    /// Editors add blank lines, and some a byte order mark. Spaces may be meant, and are kept.
    pub fn read(&self) -> Result<Secret, FileError> {
        let path = match self {
            Self::Inline(secret) => return Ok(secret.clone()),
            Self::File(path) => path,
        };
        let bytes = read_small(path, "password file")?;
        // A guess at another encoding would make it another password.
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let text = Secret::new(text.into_owned());
        if is_damaged || text.expose().contains('\0') {
            return Err(FileError::new(path, "the password is not UTF-8; save the file as UTF-8"));
        }
        match without_blank_lines(text.expose()) {
            // Many servers take a DN with no password for an anonymous bind, and say it worked.
            "" => Err(FileError::new(path, "the password file is empty; put the password in it")),
            password => Ok(Secret::new(password.to_owned())),
        }
    }
}

fn without_blank_lines(text: &str) -> &str {
    const ENDS: [char; 2] = ['\r', '\n'];
    let (first, last) = (text.len() - text.trim_start().len(), text.trim_end().len());
    let start = text[..first].rfind(ENDS).map_or(0, |at| at + 1);
    let end = text[last..].find(ENDS).map_or(text.len(), |at| last + at);
    text.get(start..end).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(contents: &str) -> Result<Secret, FileError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        Password::File(file.path().into()).read()
    }

    #[test]
    fn line_ends_and_a_bom_go_and_spaces_stay() {
        assert_eq!(read("\u{feff} pass word \r\n").unwrap().expose(), " pass word ");
        assert_eq!(read(" \n\n pass word \n\t\n").unwrap().expose(), " pass word ");
    }

    #[test]
    fn an_empty_file_is_refused() {
        assert!(read("\n").unwrap_err().to_string().contains("is empty"));
    }

    #[test]
    fn debug_output_hides_the_password() {
        assert!(!format!("{:?}", read("hunter2").unwrap()).contains("hunter2"));
    }
}
