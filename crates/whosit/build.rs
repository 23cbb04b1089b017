//! Compiles the NSS module, for the binary to carry.
//!
//! Cargo cannot do it: the module needs `panic=abort` and LTO in every profile, and
//! `cargo install` installs no libraries. Neither crate has a dependency from outside.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let out = PathBuf::from(variable("OUT_DIR"));
    let reader = out.join("libwhosit_snapshot.rlib");
    run(rustc("snapshot", "rlib", &reader));

    let mut module = rustc("nss", "cdylib", &out.join("libnss_whosit.so.2"));
    module.arg("--extern").arg(format!("whosit_snapshot={}", reader.display()));
    module.args(["-Clto=fat", "-Cstrip=symbols"]);
    // nodelete: the module's mappings must outlive a dlclose, as PAM does one.
    module.arg("-Clink-arg=-Wl,-soname,libnss_whosit.so.2,-z,nodelete,-z,defs");
    run(module);
}

fn rustc(name: &str, kind: &str, output: &Path) -> Command {
    println!("cargo::rerun-if-changed=../{name}/src");
    let mut command = Command::new(variable("RUSTC"));
    command.arg(format!("../{name}/src/lib.rs")).arg("-o").arg(output);
    command.args(["--crate-name", &format!("whosit_{name}"), "--crate-type", kind]);
    command.args(["--edition=2024", "--target", &variable("TARGET")]);
    command.args(["-Copt-level=3", "-Cpanic=abort", "-Ccodegen-units=1"]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        command.arg(format!("-Clinker={linker}"));
    }
    command
}

fn run(mut command: Command) {
    let status = command.status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {status}");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
