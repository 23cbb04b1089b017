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
    /// Editors add a line end, and some a byte order mark. Spaces may be meant, and are kept.
    pub fn read(&self) -> Result<Secret, FileError> {
        let path = match self {
            Self::Inline(secret) => return Ok(secret.clone()),
            Self::File(path) => path,
        };
        let bytes = Zeroizing::new(read_small(path, "password file")?);
        let text = std::str::from_utf8(&bytes).map_err(|_| {
            FileError::new(path, "the password is not UTF-8; save the file as UTF-8")
        })?;
        match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
            // Many servers take a DN with no password for an anonymous bind, and say it worked.
            "" => Err(FileError::new(path, "the password file is empty; put the password in it")),
            password => Ok(Secret::new(password.to_owned())),
        }
    }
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
