//! The targets of every crate, and the choice among them.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use whosit_fuzzing::Target;

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&CHOSEN), |input: &[u8]| {
    (CHOSEN.check)(input);
});

/// With no name it writes each target's samples to corpus/NAME, prints the names, and ends.
static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let mut all = CRATES.into_iter().flatten();
    let Ok(name) = env::var("WHOSIT_FUZZ") else {
        all.for_each(announce);
        process::exit(0);
    };
    all.find(|it| it.name == name).unwrap_or_else(|| {
        eprintln!("there is no target `{name}`; docs/fuzzing.md lists them");
        process::exit(64)
    })
});

fn announce(target: &Target) {
    let folder = Path::new("corpus").join(target.name);
    fs::create_dir_all(&folder).expect("the current folder is writable");
    for (number, sample) in (target.samples)().iter().enumerate() {
        fs::write(folder.join(format!("sample-{number}")), sample).expect("there is room");
    }
    println!("{}", target.name);
}

const CRATES: [&[Target]; 10] = [
    whosit_directory::fuzzing::TARGETS,
    whosit_store::fuzzing::TARGETS,
    whosit_sources::fuzzing::TARGETS,
    whosit_config::fuzzing::TARGETS,
    whosit_deliver::fuzzing::TARGETS,
    whosit_login::fuzzing::TARGETS,
    whosit_net::fuzzing::TARGETS,
    whosit_slurm::fuzzing::TARGETS,
    whosit_kube::fuzzing::TARGETS,
    whosit_profiles::fuzzing::TARGETS,
];
