//! Connections, TLS and credentials. Files are read each time they are needed, so a swapped Secret,
//! a renewed certificate or a rotated keytab takes effect with the next connection.

mod api;
mod caller;
pub mod durable;
pub mod fetch;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod http;
mod kerberos;
pub mod objects;
mod patience;
mod resolver;
mod secret;
pub mod server;
mod signing;
mod socket;
mod srv;
pub mod text;
mod tls;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use zeroize::Zeroizing;

pub use api::{JsonApi, JsonReply};
pub use caller::Caller;
pub use http::is_exposed;
pub use kerberos::{Channel, Exchange, Kerberos, KerberosError, Seal};
pub use patience::within;
pub use secret::{Password, Secret};
pub use signing::{PublicKey, SigningKey};
pub use socket::{Socket, Timer};
pub use srv::{SrvTarget, look_up_srv};
pub use tls::{Stamp, Tls, TlsClient, TlsStream, channel_binding, explain_tls_failure};

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct FileError {
    path: PathBuf,
    problem: String,
}

impl FileError {
    fn new(path: &Path, problem: impl Into<String>) -> Self {
        Self { path: path.to_owned(), problem: problem.into() }
    }
}

/// A file of passwords, tokens, keys or certificates.
fn read_small(path: &Path, what: &str) -> Result<Zeroizing<Vec<u8>>, FileError> {
    let limit = text::Limit { mebibytes: 4, ..text::Limit::WRITTEN };
    let failed = |error| FileError::new(path, format!("cannot read the {what}: {error}"));
    limit.read(path).map(Zeroizing::new).map_err(failed)
}

fn read_text(path: &Path, what: &str) -> Result<Secret, FileError> {
    Ok(Secret::new(text::decode(&read_small(path, what)?).into_owned()))
}

/// PEM without the blanks that it gains in YAML, in mail or on a web page.
fn tidy_pem(bytes: &[u8]) -> Zeroizing<Vec<u8>> {
    let text = Secret::new(text::decode(bytes).into_owned());
    let mut pem = Zeroizing::new(Vec::with_capacity(text.expose().len() + 1));
    pem.extend(text.expose().lines().flat_map(|line| line.trim().bytes().chain(*b"\n")));
    pem
}

fn too_large(limit: u64) -> String {
    let size = match limit {
        _ if limit > 0 && limit.is_multiple_of(1 << 20) => format!("{} MiB", limit >> 20),
        _ => format!("{limit} bytes"),
    };
    format!("it is larger than the {size} that it may have; check what is served there")
}

/// For values that are only ever replaced whole, which a panic cannot leave half done.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
