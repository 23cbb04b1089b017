//! Where the accounts that come before the snapshot's are read.

use std::path::{Path, PathBuf};

use crate::accounts::Accounts;
use crate::root::Root;
use crate::{Error, nsswitch, read_joined};

/// The NSS services that read a passwd and a group in another folder.
pub(crate) const OTHER_FOLDERS: [(&[u8], &str); 2] =
    [(b"altfiles", "/usr/lib"), (b"usrfiles", "/usr/etc")];

pub enum Local {
    /// Those of the machine whose root this is: in /etc, and where its nsswitch.conf adds more.
    Machine(PathBuf),
    /// The folder's `passwd` and `group`.
    Folder(PathBuf),
}

impl Local {
    pub fn host() -> Self {
        Self::Machine("/".into())
    }

    pub fn accounts(&self) -> Result<Accounts, Error> {
        Ok(Accounts::parse(&self.text("passwd")?, &self.text("group")?))
    }

    /// All files of one database.
    pub(super) fn text(&self, database: &str) -> Result<Vec<u8>, Error> {
        read_joined(&self.paths(database)?)
    }

    pub(super) fn paths(&self, database: &str) -> Result<Vec<PathBuf>, Error> {
        let root = match self {
            Self::Folder(dir) => return Ok(vec![dir.join(database)]),
            Self::Machine(root) => Root(root),
        };
        let (_, conf) = root.nsswitch()?;
        let services = nsswitch::words(&conf, database).unwrap_or_default();
        let others = OTHER_FOLDERS.iter().filter(|(service, _)| services.contains(service));
        let folders = ["/etc"].into_iter().chain(others.map(|(_, folder)| *folder));
        folders.map(|folder| root.resolve(Path::new(folder).join(database))).collect()
    }
}
