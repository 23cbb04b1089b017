//! Who may log in. The PAM module, `ssh-keys`, `explain` and the password socket all ask here.
//!
//! It runs inside sshd and in the static helper, so it allocates nothing, does no I/O of its own
//! and has no path that panics.
#![cfg_attr(not(any(test, fuzzing)), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod decision;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod keys;
pub mod local;
mod machine;
mod manifest;
pub mod password;
mod policy;
mod refusal;
mod stat;
mod text;

pub use decision::decide_anywhere;
use decision::{Attempt, decide};
pub use keys::ssh_keys;
pub use machine::{
    File, MAX_FILE_LEN, Machine, SNAPSHOT_FILE, Unread, Verdict, check, identify, with_policy,
};
pub use policy::{POLICY_FILE, Policy, PolicyError};
pub use refusal::Refusal;
pub use stat::Stat;
pub use text::Line;
