//! Brings the snapshot to programs: for good on a host or in an image, or for one command. It also
//! exports the snapshot, and compares it with what the host answers without it.

pub mod accounts;
mod authselect;
pub mod cache;
pub mod callers;
pub mod compare;
pub mod doctor;
pub mod export;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod identity;
mod install;
mod line;
mod namespace;
pub mod nscd;
mod nsswitch;
pub mod rendered;
mod root;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

pub use install::{
    Change, Logins, install, install_logins, needs_authselect, renew_logins, uninstall, unpack,
};
pub use namespace::Namespace;
pub use whosit_host as host;

const MODULE_NAME: &str = "libnss_whosit.so.2";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}{}", path.display(), cure(cause))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "{} has no glibc for this machine's architecture (libc.so.6 is in none of the usual \
         folders), and only glibc loads NSS modules",
        .0.display()
    )]
    NoGlibc(PathBuf),
    #[error("`{command}` failed: {said}")]
    Program { command: String, said: String },
    #[error(
        "glibc's folder is read-only, and ldconfig does not read /etc/ld.so.conf.d; add the line \
         `include /etc/ld.so.conf.d/*.conf` to /etc/ld.so.conf"
    )]
    NotInLoaderCache,
    #[error("{} is a profile that whosit has not made; rename it, or add whosit to it", .0.display())]
    ForeignProfile(PathBuf),
    #[error(
        "your own authselect profile names whosit; take it out there, run `authselect \
         apply-changes`, and try again"
    )]
    InProfile,
    #[error(
        "{} belongs to the whosit package, and is not this whosit's; run /usr/bin/whosit instead \
         or, if you did, reinstall the package",
        .0.display()
    )]
    Packaged(PathBuf),
    #[error("nothing was changed, because of {}: {why}", path.display())]
    Logins { path: PathBuf, why: String },
    #[error(
        "cannot make a mount namespace: {0}. Without root that takes a user namespace, which this \
         system does not allow (Ubuntu restricts them from 24.04 on, and so do most containers). \
         Run the command as root with CAP_SYS_ADMIN, for instance through sudo"
    )]
    NoNamespace(String),
    #[error(
        "will not write {}: {why}. Give the rendered files a folder of their own, such as \
         /var/lib/whosit/files",
        path.display()
    )]
    NotRendered { path: PathBuf, why: &'static str },
    #[error("cannot read the snapshot: {0}; `whosit sync` writes a new one")]
    Snapshot(#[from] whosit_snapshot::Error),
}

/// The writer stores nothing but UTF-8, so nothing is lost.
fn text(stored: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(stored)
}

/// A file that is not there is empty.
fn read_if_there(path: &Path) -> Result<Vec<u8>, Error> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(failed("read", path)),
    }
}

/// The lines of several such files.
fn read_joined(paths: &[PathBuf]) -> Result<Vec<u8>, Error> {
    let texts = paths.iter().map(|path| read_if_there(path));
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join(&b'\n'))
}

/// For `map_err`.
fn failed<E: Into<io::Error>>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause: cause.into() }
}

fn cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "; run this as root",
        io::ErrorKind::ReadOnlyFilesystem => "; remount it for writing, or use `whosit exec`",
        io::ErrorKind::ResourceBusy => "; it is a mount, so change the file that is mounted there",
        io::ErrorKind::StorageFull => "; free some space there",
        _ => "",
    }
}
