//! One module for each command, or set of like commands, and the report that several of them share.

pub(crate) mod amend;
pub(crate) mod compare;
pub(crate) mod config;
pub(crate) mod doctor;
pub(crate) mod exec;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod fleet;
pub(crate) mod generate;
pub(crate) mod history;
pub(crate) mod install;
pub(crate) mod kube;
pub(crate) mod lookup;
pub(crate) mod nsscache;
mod outcome;
pub(crate) mod profile;
pub(crate) mod slurm;
pub(crate) mod ssh_keys;
pub(crate) mod status;
pub(crate) mod sync;
