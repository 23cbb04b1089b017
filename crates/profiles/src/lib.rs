//! Least-privilege profiles for a cluster's Google Cloud service accounts. Nothing here calls
//! Google: Terraform applies a plan, and gcloud reads what is there.
#![forbid(unsafe_code)]

mod blueprint;
mod denylist;
pub mod derive;
pub mod drift;
pub mod explain;
mod folder;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod gcloud;
mod names;
mod plan;
mod profile;
mod read;
pub mod sweep;
pub mod table;
mod terraform;

pub use blueprint::Blueprint;
pub use folder::WriteError;
pub use plan::{
    BASELINE_ROLES, Binding, BindingKind, Condition, Grant, Identity, Plan, Role, Scoped,
};
pub use profile::{Flag, Profile};
pub use read::Problem;
