//! Gives libFuzzer's inputs to the check that `$WHOSIT_FUZZ` names. See docs/fuzzing.md.
//!
//! All targets are in one program, as linking one for each would take longer than fuzzing them.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
mod targets;

#[cfg(not(fuzzing))]
fn main() -> Result<(), &'static str> {
    Err("this program is for cargo-fuzz; start it with fuzz/run")
}
