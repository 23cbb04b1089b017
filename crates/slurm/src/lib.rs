//! Slurm's REST API: who a token is, which accounts she has, and why her job is held.
#![forbid(unsafe_code)]

pub mod accounts;
pub mod doctor;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod gateway;
pub mod rest;
mod token;
