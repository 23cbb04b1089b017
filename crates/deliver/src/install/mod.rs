//! Puts the module and the nsswitch.conf entry on a host or in an image, and takes them off.

mod library;
mod logins;
mod package;
mod switch;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::root::Root;
use crate::{Error, failed, text};
pub(crate) use library::apart;
pub use logins::{Logins, install_logins, renew_logins};
pub use package::unpack;
pub use switch::needs_authselect;

#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    Wrote(PathBuf),
    Removed(PathBuf),
    Unchanged(PathBuf),
    /// A profile of authselect's.
    Selected(String),
}

/// The module goes first: a process that once fails to load it does not try again.
pub fn install(root: &Path, module: &[u8]) -> Result<Vec<Change>, Error> {
    let root = Root(root);
    let mut changes = library::add(&root, module)?;
    changes.push(switch::add(&root)?);
    Ok(changes)
}

pub fn uninstall(root: &Path, module: &[u8]) -> Result<Vec<Change>, Error> {
    let root = Root(root);
    // A tree without glibc is refused before anything changes.
    root.library_dir(module)?;
    let mut changes = logins::take_out(&root, module)?;
    changes.extend(library::take_out(&root, module)?);
    Ok(changes)
}

/// Returns what the command prints.
pub(crate) fn run(command: &mut Command) -> Result<String, Error> {
    let output = command.output().map_err(failed("run", Path::new(command.get_program())))?;
    if output.status.success() {
        return Ok(text(&output.stdout).into_owned());
    }
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let said = [output.stderr, output.stdout].concat();
    Err(Error::Program {
        command: Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" "),
        said: Vec::from_iter(text(&said).split_whitespace()).join(" "),
    })
}

/// Open to all, whatever the umask.
pub(crate) fn make_dir(path: &Path) -> Result<(), Error> {
    let made = create_missing(path);
    made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755)))
        .map_err(failed("create", path))
}

/// Each folder that this makes is open to all. Those that are there keep their mode.
fn create_missing(path: &Path) -> io::Result<()> {
    let is_missing = |above: &&Path| !above.as_os_str().is_empty() && !above.exists();
    let missing = Vec::from_iter(path.ancestors().take_while(is_missing));
    fs::create_dir_all(path)?;
    missing.iter().try_for_each(|made| fs::set_permissions(made, Permissions::from_mode(0o755)))
}

fn remove(path: PathBuf) -> Result<Change, Error> {
    match fs::remove_file(&path) {
        Ok(()) => Ok(Change::Removed(path)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Change::Unchanged(path)),
        Err(error) => Err(failed("remove", &path)(error)),
    }
}

/// Never writes in place: that crashes every process that has the module loaded, even with the
/// same bytes, and lets a lookup see half of nsswitch.conf.
pub(crate) fn replace(path: PathBuf, bytes: &[u8]) -> Result<Change, Error> {
    replace_as(path, bytes, 0o644)
}

/// `mode` is for a file that is new.
fn replace_as(path: PathBuf, bytes: &[u8], mode: u32) -> Result<Change, Error> {
    let old = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file);
    if old.is_some() && fs::read(&path).is_ok_and(|old| old == bytes) {
        return Ok(Change::Unchanged(path));
    }
    let write = || {
        let dir = path.parent().unwrap_or(Path::new("."));
        create_missing(dir)?;
        let mut new = tempfile::Builder::new().prefix(".whosit").tempfile_in(dir)?;
        new.write_all(bytes)?;
        let file = new.as_file();
        file.set_permissions(
            old.as_ref().map_or(Permissions::from_mode(mode), |old| old.permissions()),
        )?;
        if let Some(old) = &old {
            fchown(file, Some(old.uid()), Some(old.gid()))?;
        }
        file.sync_all()?;
        new.persist(&path)?;
        fs::File::open(dir)?.sync_all()
    };
    write().map_err(failed("write", &path))?;
    Ok(Change::Wrote(path))
}
