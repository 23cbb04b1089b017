//! `helper prepare`: shows that the module works in this image, and writes the image's
//! nsswitch.conf with `whosit` added.

use core::ffi::CStr;

use crate::system::{self, Errno};
use crate::{Failed, fail};

/// SUSE keeps its own in the second place, until an administrator makes the first.
const NSSWITCH: [&CStr; 2] = [c"/etc/nsswitch.conf", c"/usr/etc/nsswitch.conf"];
const MAX_NSSWITCH_LEN: usize = 64 << 10;

pub(crate) fn run(container: &CStr, probe: &CStr, output: &CStr) -> Result<(), Failed> {
    run_probe(probe).and_then(|()| write_nsswitch(output)).map_err(|Failed| {
        let container = container.to_bytes();
        fail(&[
            b"the container `",
            container,
            b"` would not know the directory's users. If it needs none, name it in the pod's \
              annotation whosit/skip-containers",
        ])
    })
}

/// The probe, or the loader, says what is wrong.
fn run_probe(probe: &CStr) -> Result<(), Failed> {
    let explain = |error| match error {
        // What is missing is the probe's loader.
        Errno::NOT_FOUND => fail(&[b"this image has no glibc, and only glibc loads NSS modules"]),
        Errno::DENIED => fail(&[b"cannot run the probe: glibc's loader is closed to this user"]),
        _ => failed(b"run", probe, error),
    };
    match system::run(probe, |error| _ = explain(error)) {
        Ok(passed) => passed.then_some(()).ok_or(Failed),
        Err(error) => Err(explain(error)),
    }
}

fn write_nsswitch(output: &CStr) -> Result<(), Failed> {
    let mut buffer = [0; MAX_NSSWITCH_LEN + 1];
    for path in NSSWITCH {
        match system::read_file(path, &mut buffer) {
            Ok(conf) => return write(conf, output),
            Err(Errno::NOT_FOUND) => {}
            Err(error) => return Err(failed(b"read", path, error)),
        }
    }
    write(b"", output)
}

/// Half a file is never used: the container starts only once this has succeeded.
fn write(conf: &[u8], output: &CStr) -> Result<(), Failed> {
    let result = system::create(output).and_then(|file| {
        let mut result = Ok(());
        whosit_nsswitch::add(conf, |piece| {
            result = result.and_then(|()| system::write_all(file, piece));
        });
        result
    });
    result.map_err(|error| failed(b"write", output, error))
}

fn failed(action: &[u8], path: &CStr, error: Errno) -> Failed {
    fail(&[b"cannot ", action, b" ", path.to_bytes(), b": ", error.text()])
}
