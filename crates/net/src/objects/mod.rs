//! Named objects in a folder, a bucket or behind a web server. Every call blocks, and has a
//! time-out. Credentials and CAs are reread when their files change.

use std::fmt;
use std::time::Duration;

/// Names are made of `a-z`, digits, `-` and `/`. `Display` gives the place, without any secret.
pub trait Objects: fmt::Display + Send + Sync {
    /// `None` only if the store says that there is no such object. One of more than `limit` bytes
    /// is an error, and is not read to its end.
    fn get(&self, name: &str, limit: u64) -> Result<Option<Object>, ObjectError>;

    /// Like [`get`](Self::get), but only once the object has another version than `known`, or with
    /// `None` exists. It gives up with [`Waited::Unchanged`] after about `patience`.
    fn wait(
        &self,
        name: &str,
        known: Option<&Version>,
        patience: Duration,
        limit: u64,
    ) -> Result<Waited, ObjectError>;

    /// Durable when it returns. Readers see all of the object or none.
    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), ObjectError>;

    /// Like [`put`](Self::put), but only if the object still has the version `expected`, or with
    /// `None` does not exist. It returns `None` if another writer came first.
    fn replace(
        &self,
        name: &str,
        expected: Option<&Version>,
        bytes: &[u8],
    ) -> Result<Option<Version>, ObjectError>;

    /// The whole names of the objects directly under `folder`.
    fn list(&self, folder: &str) -> Result<Vec<String>, ObjectError>;

    /// A missing object is no error.
    fn delete(&self, name: &str) -> Result<(), ObjectError>;
}

pub struct Object {
    pub bytes: Vec<u8>,
    pub version: Version,
}

/// Means something only to the store that gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

pub enum Waited {
    Unchanged,
    Missing,
    Changed(Object),
}

/// The object's place, and the cause with its cure.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct ObjectError {
    pub place: String,
    pub problem: String,
}
