//! The modules and the helper as files of a .deb or an .rpm. Its package manager renews and removes
//! them, so `install` only wires them up, and `uninstall` leaves them.

use std::fs;
use std::path::{Path, PathBuf};

use super::logins::{HELPER, PAM_MODULE};
use super::{replace, replace_as};
use crate::root::Root;
use crate::{Error, MODULE_NAME, failed};

/// Their paths, one a line. Reading it takes no program of an image's.
const LIST: &str = "/usr/share/whosit/package-files";

/// Writes the files that such a package needs.
pub fn unpack(folder: &Path, module: &[u8], pam_module: &[u8], helper: &[u8]) -> Result<(), Error> {
    replace(folder.join(MODULE_NAME), module)?;
    replace(folder.join(PAM_MODULE), pam_module)?;
    replace_as(folder.join(HELPER), helper, 0o755).map(drop)
}

/// Where the package has the file `name`, inside the tree. It must hold `bytes`.
pub(super) fn find(root: &Root<'_>, name: &str, bytes: &[u8]) -> Result<Option<String>, Error> {
    let Some(inside) = list(root)?.into_iter().find(|it| Path::new(it).ends_with(name)) else {
        return Ok(None);
    };
    let path = root.resolve(&inside)?;
    match fs::read(&path) {
        Ok(present) if present == bytes => Ok(Some(inside)),
        _ => Err(Error::Packaged(path)),
    }
}

pub(super) fn files(root: &Root<'_>) -> Result<Vec<PathBuf>, Error> {
    list(root)?.iter().map(|inside| root.resolve(inside)).collect()
}

fn list(root: &Root<'_>) -> Result<Vec<String>, Error> {
    let path = root.resolve(LIST)?;
    if !path.exists() {
        return Ok(Vec::new());
    }
    let text = fs::read_to_string(&path).map_err(failed("read", &path))?;
    Ok(text.lines().map(str::to_owned).collect())
}
