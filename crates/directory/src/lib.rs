//! Users and groups: from a source's entries, through the site's rules and the guard, to the bytes
//! of a snapshot. Nothing here does I/O or reads a clock.
#![forbid(unsafe_code)]

mod access;
mod allocate;
mod comparison;
pub mod diff;
pub mod dn;
mod entries;
mod finding;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod guard;
mod idmap;
mod layout;
pub mod limits;
mod load;
mod lockout;
mod maps;
mod model;
mod names;
mod parallel;
pub mod patch;
mod resolve;
mod rules;
mod scope;
mod sid;
mod template;
mod text;
mod trace;
mod write;

pub use access::{AccessRule, PERMIT, Restriction};
pub use allocate::{AllocateIds, Allocations, Lacks, RangesOverlap, SourceRead};
pub use comparison::Comparison;
pub use entries::{Entries, GroupEntry, GroupKind, UserEntry, UserSids};
pub use finding::{Finding, LeftOut, Map, some_of};
pub use idmap::{Block, IdMapping, KeptSlices, LearnError};
pub use load::{find_group, find_user, verify};
pub use lockout::{LockOuts, Person};
pub use maps::{
    Automount, Login, MapName, MapSet, Netgroup, PasswordHash, Shadow, Triple, UnknownMap,
};
pub use model::{Alias, Counts, Directory, Origin, User};
pub use resolve::{Resolved, Resolver};
pub use rules::{Case, PrivateGroups, Rules, SystemIds};
pub use scope::{NoSuchGroup, Others, Scope};
pub use sid::{DomainSid, Sid};
pub use template::{HomeTemplate, NameFormat};
pub use text::printable;
pub use trace::{Account, Membership, Trace};
