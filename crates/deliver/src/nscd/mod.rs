//! The nscd socket, for musl and for a glibc that cannot load the module.

mod answers;
mod clients;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod generation;
mod netgroups;
mod others;
mod socket;
mod switch;
mod watched;
mod wire;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use answers::Answers;
use clients::Clients;
pub use clients::MAX_CLIENTS;
use rustix::net::{self, Shutdown};
pub(crate) use socket::SocketFile;
pub use socket::{SocketError, is_whosit};

/// The one place where glibc and musl look.
pub const SOCKET: &str = "/var/run/nscd/socket";

/// Whose accounts come before the snapshot's. glibc asks nothing else while the socket answers.
#[derive(Clone, Debug)]
pub enum Local {
    /// This machine's: its files, and whatever else its nsswitch.conf lists.
    Host,
    /// A folder with the files `passwd`, `group` and `netgroup`, any of which may be missing.
    Folder(PathBuf),
}

/// Answers in a thread of its own. Dropping it ends that, and removes the socket.
pub struct Server {
    file: Option<SocketFile>,
    listener: Weak<OwnedFd>,
    thread: JoinHandle<()>,
}

impl Server {
    /// The state folder need not hold a snapshot yet.
    pub fn start(socket: &Path, state: &Path, local: Local) -> Result<Self, SocketError> {
        let (file, listener) = SocketFile::bind(socket)?;
        let shared = Arc::new(listener);
        let listener = Arc::downgrade(&shared);
        let clients = Clients::new(shared, Answers::new(state, local))?;
        let thread = thread::Builder::new().name("nscd".into()).spawn(|| clients.run())?;
        Ok(Self { file: Some(file), listener, thread })
    }

    /// Whether clients still reach it: someone may have removed the socket, or its folder.
    pub fn is_answering(&self) -> bool {
        !self.thread.is_finished() && self.file.as_ref().is_some_and(SocketFile::is_in_place)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.file = None;
        if let Some(listener) = self.listener.upgrade() {
            _ = net::shutdown(listener, Shutdown::Read);
        }
    }
}
