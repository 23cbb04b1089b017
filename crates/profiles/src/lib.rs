//! Least-privilege profiles for a cluster's Google Cloud service accounts. Nothing here calls
//! Google: Terraform applies a plan, and gcloud reads what is there.
#![forbid(unsafe_code)]

pub mod denylist;
mod folder;
pub mod names;
mod plan;
mod profile;
mod read;
pub mod table;
mod terraform;
pub mod text;

pub use folder::WriteError;
pub use plan::{
    ACT_AS_ROLE, BASELINE_ROLES, Binding, BindingKind, Condition, Grant, Identity, Plan, Role,
    Scoped,
};
pub use profile::{Flag, Profile};
pub use read::Problem;
