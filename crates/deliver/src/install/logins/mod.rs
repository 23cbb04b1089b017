//! Wires sshd and PAM for the directory's users, and undoes that.
//!
//! All edits are worked out first, so a refusal changes nothing. Each file is then swapped whole,
//! in an order in which root can log in after every step, and in which the check of an account is
//! there for as long as the account is.

mod policy;
mod sshd;
mod stack;

use std::fs;
use std::io::ErrorKind::{IsADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use whosit_net::text::Limit;
use whosit_wiring::sss;

use super::library::is_read_only;
use super::{Change, package, remove, replace, replace_as, switch};
use crate::authselect::Authselect;
use crate::root::Root;
use crate::{Error, MODULE_NAME, failed, nsswitch};

pub(super) const PAM_MODULE: &str = "pam_whosit.so";
pub(super) const HELPER: &str = "helper";

/// The first that can be written takes the helper, and the module too if PAM's own folder cannot.
/// None is in the state folder, whose owner need not be root.
const FOLDERS: [&str; 3] =
    ["/usr/libexec/whosit", "/usr/local/libexec/whosit", "/var/lib/whosit-logins"];

pub struct Logins<'a> {
    pub pam_module: &'a [u8],
    pub helper: &'a [u8],
    /// Keys and values for the policy file. The keys that are not named stay as they are.
    pub policy: Vec<(&'static str, String)>,
    pub without_sss: bool,
    pub keep_key_command: bool,
}

/// A file, and what it is to hold.
type Edit = (PathBuf, Vec<u8>);

/// Does all that `install` does. Also returns what the administrator should know.
pub fn install_logins(
    root: &Path,
    module: &[u8],
    logins: &Logins<'_>,
) -> Result<(Vec<Change>, Vec<String>), Error> {
    let root = Root(root);
    package::find(&root, MODULE_NAME, module)?;
    let folder = folder(&root, package::find(&root, HELPER, logins.helper)?.is_some())?;
    let usual = pam_folder(&root, module)?.join(PAM_MODULE);
    let elsewhere = match package::find(&root, PAM_MODULE, logins.pam_module)? {
        // Where /lib is not /usr/lib, PAM does not look where the package has it.
        Some(inside) => (root.resolve(&inside)? != usual).then_some(inside),
        None => is_read_only(&usual).then(|| format!("{folder}/{PAM_MODULE}")),
    };
    let (pam_module, name) = match elsewhere {
        Some(inside) => (root.resolve(&inside)?, inside),
        None => (usual, PAM_MODULE.to_owned()),
    };
    let mut notes = Vec::new();
    let mut edits = Vec::from_iter(policy::add(&root, &logins.policy)?);
    edits.push(stack::add(&root, &name, logins.without_sss)?);
    edits.extend(sshd::add(&root, &format!("{folder}/{HELPER}"), logins, &mut notes)?);
    let mut last = Vec::new();
    if logins.without_sss {
        last = stack::without_sss(&root)?;
        let conf = nsswitch::add(&root.nsswitch()?.1);
        if without_sss(&conf) != conf {
            check_editable(&root, Path::new("/etc/nsswitch.conf"))?;
        }
    }

    let mut changes = vec![
        replace_as(root.resolve(folder)?.join(HELPER), logins.helper, 0o755)?,
        replace(pam_module, logins.pam_module)?,
    ];
    changes.extend(apply(edits)?);
    changes.extend(super::install(root.0, module)?);
    changes.extend(apply(last)?);
    if logins.without_sss {
        let (path, conf) = root.nsswitch()?;
        changes.extend(apply(changed(path, &conf, without_sss(&conf)))?);
    }
    Ok((changes, notes))
}

/// Renews the PAM module and the helper where `install_logins` has put them, and wires nothing.
pub fn renew_logins(
    root: &Path,
    module: &[u8],
    pam_module: &[u8],
    helper: &[u8],
) -> Result<Vec<Change>, Error> {
    let root = Root(root);
    let packaged = package::files(&root)?;
    let copies = installed(&root, module)?.into_iter().filter(|file| !packaged.contains(file));
    let renew = |file: PathBuf| {
        let bytes = if file.ends_with(HELPER) { helper } else { pam_module };
        replace(file, bytes)
    };
    copies.map(renew).collect()
}

/// Takes whosit out of nsswitch.conf too. Of the rest, only what was there is reported.
pub(super) fn take_out(root: &Root<'_>, module: &[u8]) -> Result<Vec<Change>, Error> {
    let mut files = installed(root, module)?;
    // A package's files count too, since its removal starts with this.
    let files_go = !files.is_empty();
    let packaged = package::files(root)?;
    files.retain(|file| !packaged.contains(file));
    if files_go {
        sshd::check_unused(root)?;
    }
    let mut last = stack::take_out(root, files_go)?;
    last.extend(policy::take_out(root)?);
    let mut first = sshd::take_out(root)?;
    let (path, conf) = root.nsswitch()?;
    first.extend(changed(path, &conf, collect(|emit| sss::back_in_nsswitch(&conf, emit))));

    let mut changes = apply(first)?;
    changes.push(switch::take_out(root)?);
    changes.extend(apply(last)?);
    for file in files {
        changes.push(remove(file)?);
    }
    for folder in FOLDERS {
        // It stays if somebody has put something else there.
        _ = fs::remove_dir(root.resolve(folder)?);
    }
    Ok(changes)
}

/// The PAM modules and helpers that are there. What is in a read-only folder came with the system.
fn installed(root: &Root<'_>, module: &[u8]) -> Result<Vec<PathBuf>, Error> {
    let mut files = vec![root.library_dir(module)?.join("security").join(PAM_MODULE)];
    for folder in FOLDERS {
        let folder = root.resolve(folder)?;
        files.extend([PAM_MODULE, HELPER].map(|name| folder.join(name)));
    }
    files.retain(|file| file.exists() && !is_read_only(file));
    Ok(files)
}

/// sshd runs a key command only if nobody but root can change it or a folder above it.
fn folder(root: &Root<'_>, is_packaged: bool) -> Result<&'static str, Error> {
    // Whoever builds an image owns its files until it is packed.
    let owner = fs::metadata(root.0).map_err(failed("read", root.0))?.uid();
    let is_open = |it: &fs::Metadata| ![0, owner].contains(&it.uid()) || it.mode() & 0o022 != 0;
    for folder in FOLDERS {
        let path = root.resolve(folder)?;
        if is_read_only(&path) && !is_packaged {
            continue;
        }
        let mut above = path.ancestors().take_while(|above| above.starts_with(root.0));
        return match above.find(|above| fs::metadata(above).is_ok_and(|it| is_open(&it))) {
            None => Ok(folder),
            Some(open) => Err(refusal(
                open,
                "sshd would not run a key command below it; give it to root, and run `chmod go-w`",
            )),
        };
    }
    Err(failed("write", &root.resolve(FOLDERS[0])?)(rustix::io::Errno::ROFS))
}

fn pam_folder(root: &Root<'_>, module: &[u8]) -> Result<PathBuf, Error> {
    let folder = root.library_dir(module)?.join("security");
    if folder.join("pam_permit.so").symlink_metadata().is_err() {
        return Err(refusal(&folder, "it has no pam_permit.so; install Linux-PAM's modules"));
    }
    Ok(folder)
}

fn without_sss(conf: &[u8]) -> Vec<u8> {
    collect(|emit| sss::out_of_nsswitch(conf, emit))
}

/// On a host, authselect would put `sss` back, and refuse to run until then.
fn check_editable(root: &Root<'_>, inside: &Path) -> Result<(), Error> {
    if root.0 == Path::new("/") && Authselect::manages(root, &inside.to_string_lossy())? {
        let why = "authselect writes it, with sss; first run `authselect select local`, or \
                   `minimal` where there is no such profile";
        return Err(refusal(inside, why));
    }
    Ok(())
}

/// A file that is left empty held only whosit's lines.
fn apply(edits: impl IntoIterator<Item = Edit>) -> Result<Vec<Change>, Error> {
    let apply =
        |(path, text): Edit| if text.is_empty() { remove(path) } else { replace(path, &text) };
    edits.into_iter().map(apply).collect()
}

fn changed(path: PathBuf, before: &[u8], after: Vec<u8>) -> Option<Edit> {
    (before != after).then_some((path, after))
}

fn collect(edit: impl FnOnce(&mut dyn FnMut(&[u8]))) -> Vec<u8> {
    let mut text = Vec::new();
    edit(&mut |piece| text.extend(piece));
    text
}

/// A file that is not there is empty.
fn read(root: &Root<'_>, inside: impl AsRef<Path>) -> Result<Edit, Error> {
    let path = root.resolve(inside)?;
    match Limit::WRITTEN.read(&path) {
        Ok(text) => Ok((path, text)),
        Err(error) if matches!(error.kind(), NotFound | IsADirectory) => Ok((path, Vec::new())),
        Err(error) => Err(failed("read", &path)(error)),
    }
}

fn read_sshd_file(root: &Root<'_>, inside: &str) -> Result<Edit, Error> {
    let (path, text) = read(root, inside)?;
    if text.is_empty() {
        let why = "it is missing or empty; install OpenSSH's server, or copy the system's own \
                   file there from /usr";
        return Err(refusal(&path, why));
    }
    Ok((path, text))
}

/// The paths, inside the tree, of what a folder holds.
fn list(root: &Root<'_>, inside: &Path) -> Result<Vec<PathBuf>, Error> {
    let path = root.resolve(inside)?;
    if !path.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(&path)
        .and_then(|entries| entries.map(|it| Ok(inside.join(it?.file_name()))).collect());
    entries.map_err(failed("read", &path))
}

fn refusal(path: &Path, why: impl Into<String>) -> Error {
    Error::Logins { path: path.to_owned(), why: why.into() }
}
