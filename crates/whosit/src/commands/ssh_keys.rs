//! `ssh-keys`: the keys of a user who may log in to this machine.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use whosit_login::{Line, Verdict, ssh_keys};

use crate::Exit;
use crate::cli::Paths;
use crate::machine::verdict;

/// sshd asks about local accounts too, and logs every status but 0. So a plain no is not a failure.
pub(crate) fn run(paths: &Paths, name: &OsStr) -> anyhow::Result<Exit> {
    let generation = paths.state().current()?;
    match verdict(&generation, &generation.snapshot()?, name.as_bytes()) {
        Verdict::Local => Ok(Exit::Done),
        Verdict::Unknown => Ok(Exit::NoSuchEntry),
        Verdict::Allowed(user) => {
            let lines: Vec<_> = ssh_keys(&user).flat_map(|key| [key, b"\n"]).collect();
            io::stdout().write_all(&lines.concat())?;
            Ok(Exit::Done)
        }
        Verdict::Refused(refusal) => {
            let mut line = Line::new("whosit: no keys for ");
            refusal.describe(line.quoted(name.as_bytes()).text(": ")).text("\n");
            _ = io::stderr().write_all(line.as_bytes());
            Ok(if refusal.is_failure() { Exit::Failed } else { Exit::Done })
        }
    }
}
