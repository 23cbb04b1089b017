//! This machine's files, name and clock, for the decision on who may log in.

use std::ffi::{CStr, OsStr};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;
use rustix::system::{Uname, uname};
use whosit_login::{MAX_FILE_LEN, Machine, Unread, Verdict, check};
use whosit_snapshot::Snapshot;
use whosit_store::Generation;

/// What the PAM module would say on this machine, if it read this generation.
pub(crate) fn verdict<'a>(
    generation: &Generation,
    snapshot: &Snapshot<'a>,
    name: &[u8],
) -> Verdict<'a> {
    let machine = ThisMachine { uname: uname(), source_read: generation.manifest.source_read };
    check(&machine, Some(snapshot), name)
}

/// In seconds since 1970. A clock that is set before that makes every expiry count.
pub(crate) fn now() -> u64 {
    Timestamp::now().as_second().try_into().unwrap_or(u64::MAX)
}

struct ThisMachine {
    uname: Uname,
    source_read: Timestamp,
}

impl Machine for ThisMachine {
    type File = File;

    fn read(&self, path: &CStr) -> Result<File, Unread> {
        let path = OsStr::from_bytes(path.to_bytes());
        if fs::symlink_metadata(path).is_err_and(|it| it.kind() == io::ErrorKind::NotFound) {
            return Err(Unread::Missing);
        }
        let metadata = fs::metadata(path).ok();
        let metadata = metadata.filter(|it| it.is_file() && it.len() <= MAX_FILE_LEN as u64);
        metadata.and_then(|it| Some(File(fs::read(path).ok()?, it))).ok_or(Unread::Failed)
    }

    fn now(&self) -> u64 {
        now()
    }

    fn host_name(&self) -> &[u8] {
        self.uname.nodename().to_bytes()
    }

    fn source_read(&self) -> Option<u64> {
        self.source_read.as_second().try_into().ok()
    }
}

struct File(Vec<u8>, Metadata);

impl whosit_login::File for File {
    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn owner(&self) -> u32 {
        self.1.uid()
    }

    fn mode(&self) -> u32 {
        self.1.mode()
    }
}
