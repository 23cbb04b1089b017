//! Gives a Kubernetes pod its users, without touching its images. Only `keep` and `status` do I/O.
//!
//! Objects are plain JSON values, so that a field of any version of Kubernetes passes through.
#![forbid(unsafe_code)]

pub mod admission;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod inject;
pub mod keep;
mod logins;
pub mod manifest;
pub mod names;
mod parts;
mod pod;
mod route;
mod shape;
pub mod status;
mod workload;
mod yaml;

pub use inject::Settings;
use inject::{Earlier, inject};
pub use logins::Logins;

/// Why something cannot be injected: the place, the cause and the cure.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

impl Refusal {
    fn within(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}
