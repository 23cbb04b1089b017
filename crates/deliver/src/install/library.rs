//! Puts the module where the loader finds it: beside glibc or, if that is read-only, in a folder
//! that the loader's cache names. Unlike `LD_LIBRARY_PATH`, the cache holds for setuid programs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{StatVfsMountFlags, statvfs};

use super::{Change, make_dir, package, remove, replace, run};
use crate::root::Root;
use crate::{Error, MODULE_NAME};

const LOADER_CONF: &str = "/etc/ld.so.conf.d/whosit.conf";

/// The first has the SELinux label of libraries. Neither is in the state folder, whose owner need
/// not be root.
const FOLDERS: [&str; 2] = ["/usr/local/lib/whosit", "/var/lib/whosit-module"];

pub(super) fn add(root: &Root<'_>, module: &[u8]) -> Result<Vec<Change>, Error> {
    let usual = root.library_dir(module)?.join(MODULE_NAME);
    let earlier = apart(root)?;
    if let Some(packaged) = package::find(root, MODULE_NAME, module)? {
        // The loader would prefer a copy from before the package, which no upgrade renews.
        let mut changes = earlier.map_or(Ok(Vec::new()), |folder| remove_apart(root, folder))?;
        let packaged = root.resolve(packaged)?;
        // Where /lib is not /usr/lib, the package has not replaced the one beside glibc.
        let id = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
        if usual.exists() && id(&usual) != id(&packaged) && !is_read_only(&usual) {
            changes.push(remove(usual)?);
        }
        changes.push(Change::Unchanged(packaged));
        return Ok(changes);
    }
    let is_current = || fs::read(&usual).is_ok_and(|present| present == module);
    if earlier.is_none() && (!is_read_only(&usual) || is_current()) {
        return Ok(vec![replace(usual, module)?]);
    }
    let [first, second] = FOLDERS;
    let is_usable =
        |folder: PathBuf| folder.parent().is_some_and(Path::exists) && !is_read_only(&folder);
    let folder = earlier.unwrap_or(if is_usable(root.resolve(first)?) { first } else { second });
    let add = || {
        let place = root.resolve(folder)?;
        make_dir(&place)?;
        let wrote = replace(place.join(MODULE_NAME), module)?;
        let named = replace(root.resolve(LOADER_CONF)?, format!("{folder}\n").as_bytes())?;
        renew_cache(root)?;
        let cache = fs::read(root.resolve("/etc/ld.so.cache")?).unwrap_or_default();
        let wanted = format!("/{MODULE_NAME}");
        if !cache.windows(wanted.len()).any(|text| text == wanted.as_bytes()) {
            return Err(Error::NotInLoaderCache);
        }
        Ok(vec![wrote, named])
    };
    add().inspect_err(|_| {
        if earlier.is_none() {
            _ = remove_apart(root, folder);
        }
    })
}

pub(super) fn take_out(root: &Root<'_>, module: &[u8]) -> Result<Vec<Change>, Error> {
    let usual = root.library_dir(module)?.join(MODULE_NAME);
    let mut changes = apart(root)?.map_or(Ok(Vec::new()), |folder| remove_apart(root, folder))?;
    // A module that came with the system or with a package is idle without nsswitch.conf.
    let stays = is_read_only(&usual) || package::files(root)?.contains(&usual);
    if !stays && (changes.is_empty() || usual.exists()) {
        changes.push(remove(usual)?);
    } else if changes.is_empty() {
        changes.push(Change::Unchanged(usual));
    }
    Ok(changes)
}

/// The folder in which an earlier `install` has put the module, if that is not glibc's.
pub(crate) fn apart(root: &Root<'_>) -> Result<Option<&'static str>, Error> {
    let conf = fs::read_to_string(root.resolve(LOADER_CONF)?).unwrap_or_default();
    Ok(FOLDERS.into_iter().find(|folder| conf.trim() == *folder))
}

fn remove_apart(root: &Root<'_>, folder: &str) -> Result<Vec<Change>, Error> {
    let folder = root.resolve(folder)?;
    let module = remove(folder.join(MODULE_NAME))?;
    // It stays if somebody has put something else there.
    _ = fs::remove_dir(folder);
    let conf = remove(root.resolve(LOADER_CONF)?)?;
    renew_cache(root).map(|()| vec![module, conf])
}

fn renew_cache(root: &Root<'_>) -> Result<(), Error> {
    let usual = Path::new("/sbin/ldconfig");
    let mut command = Command::new(if usual.exists() { usual } else { Path::new("ldconfig") });
    // It must not try to mend links in the read-only folders.
    command.arg("-X");
    if root.0 != Path::new("/") {
        command.arg("-r").arg(root.0);
    }
    run(&mut command).map(drop)
}

/// `path` need not exist.
pub(super) fn is_read_only(path: &Path) -> bool {
    let mount = path.ancestors().find_map(|above| statvfs(above).ok());
    mount.is_some_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}
