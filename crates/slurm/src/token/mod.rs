//! From a caller's bearer token to a user, and to the token that Slurm gets in its place.
//!
//! Times are in seconds since 1970.

mod cache;
mod claims;
mod fetch;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod gate;
mod jwks;
mod jwt;
mod key;
mod refusal;
mod reserved;
#[cfg(test)]
mod tests;
mod users;

pub(crate) use gate::{Account, Gate, Pass};
pub(crate) use key::Key;
pub(crate) use refusal::Refusal;
