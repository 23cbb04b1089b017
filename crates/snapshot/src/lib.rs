#![doc = include_str!("../README.md")]
#![no_std]
#![deny(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

#[cfg(feature = "std")]
extern crate std;

mod access;
mod bytes;
mod case;
mod case_table;
#[cfg(feature = "std")]
mod current;
mod domain;
#[doc(hidden)]
pub mod format;
mod header;
mod index;
mod maps;
#[allow(unsafe_code)]
mod prefetch;
mod record;
mod shadow;
mod snapshot;

pub use access::Access;
#[cfg(feature = "std")]
pub use current::Current;
pub use maps::{Automount, Netgroup, NetgroupMember, NetgroupMembers};
pub use record::{Alias, Gids, Group, Members, Notes, User};
pub use snapshot::Snapshot;

// What is hidden, here and elsewhere, is for whosit's own crates, and may change in any release.
#[doc(hidden)]
pub use {
    domain::Domain,
    shadow::{Shadow, Shadows},
    snapshot::Position,
};

/// Why a file cannot be read. An absent user or group is never an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The file does not begin as a snapshot does.
    NotASnapshot,
    /// The file has a format version that this release does not know.
    UnknownVersion(u32),
    /// The file is shorter or longer than its header says.
    WrongLength,
    /// A checksum, a length or an offset is wrong.
    Damaged,
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::NotASnapshot => f.write_str("not a whosit snapshot"),
            Self::UnknownVersion(version) => {
                write!(f, "snapshot format {version} is not known to this release")
            }
            Self::WrongLength => f.write_str("the snapshot is cut short or has bytes added"),
            Self::Damaged => f.write_str("the snapshot is damaged"),
        }
    }
}

impl core::error::Error for Error {}
