//! What the fuzzer and the seeded property tests share. No release links this crate.
//!
//! A crate lists its parsers with [`targets!`], in its module `fuzzing`. See docs/fuzzing.md.
#![forbid(unsafe_code)]

mod mutate;

use std::panic::{catch_unwind, resume_unwind};

pub struct Target {
    pub name: &'static str,
    /// Good inputs, from which all others are made.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// Panics if a property does not hold. Returns whether the parser took the input.
    pub check: fn(&[u8]) -> bool,
}

/// Makes `TARGETS`, and a test for each, from pairs of a check and its samples.
#[macro_export]
macro_rules! targets {
    ($($check:ident: $samples:expr,)+) => {
        pub const TARGETS: &[$crate::Target] = &[$($crate::Target {
            name: stringify!($check),
            samples: || $samples.iter().map(|it| AsRef::<[u8]>::as_ref(it).to_vec()).collect(),
            check: $check,
        }),+];

        #[cfg(test)]
        mod seeded {
            $(#[test]
            fn $check() {
                super::TARGETS.iter().find(|it| it.name == stringify!($check)).unwrap().exercise();
            })+
        }
    };
}

impl Target {
    /// Checks the samples, and the same few hundred mutations of them on every run.
    pub fn exercise(&self) {
        let samples = (self.samples)();
        for sample in &samples {
            assert!(self.takes(sample), "a sample is refused: b\"{}\"", sample.escape_ascii());
        }
        let mut random = fastrand::Rng::with_seed(SEED);
        let mutants = (0..ROUNDS).map(|_| mutate::one_of(&samples, &mut random));
        let taken = mutants.filter(|it| self.takes(it) && !samples.contains(it)).count();
        assert!(taken > 0, "no mutation gets past the first checks");
    }

    fn takes(&self, input: &[u8]) -> bool {
        catch_unwind(|| (self.check)(input)).unwrap_or_else(|panic| {
            eprintln!("the input of {}: b\"{}\"", self.name, input.escape_ascii());
            resume_unwind(panic)
        })
    }
}

/// Takes an input apart at its first form feed, for a check that needs two.
pub fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\x0c');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

const SEED: u64 = 1;
const ROUNDS: usize = 400;
