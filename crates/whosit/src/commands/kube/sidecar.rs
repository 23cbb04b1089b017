//! The sidecar of an injected pod, and its startup probe.

use std::path::Path;
use std::thread;

use anyhow::{Context, bail, ensure};
use whosit_kube::names::{FILES_DIR, HELPER_FILE, MODULE_FILE, PAM_FILE, PROBE_FILE};
use whosit_net::durable;

use super::requests;
use crate::cli::Paths;
use crate::feed::{FAILURE_FILE, Failure};
use crate::serve::{self, BadConfig, LogFormat, Passwords};
use crate::{Exit, HELPER, MODULE, PAM_MODULE, PROBE};

/// From the build script, which leaves the two programs empty on an architecture that they lack.
const FILES: [(&str, &[u8]); 4] =
    [(MODULE_FILE, MODULE), (PAM_FILE, PAM_MODULE), (HELPER_FILE, HELPER), (PROBE_FILE, PROBE)];

/// A sidecar that exits makes its pod unready, so a bad config is waited out.
pub(super) fn run(paths: Paths, passwords: Passwords) -> anyhow::Result<Exit> {
    for (name, bytes) in FILES {
        ensure!(!bytes.is_empty(), "pods can be injected only on x86-64 and ARM64");
        let path = Path::new(FILES_DIR).join(name);
        // The workload has mounted and mapped what an earlier run left, of whatever version.
        if !path.is_file() {
            durable::replace(&path, &path.with_extension("new"), bytes, 0o555)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let state = paths.state();
    thread::Builder::new().name("requests".into()).spawn(move || requests::answer(&state))?;
    serve::run(paths, LogFormat::Text, BadConfig::Wait, passwords)
}

/// Any snapshot will do, however old. The kubelet puts the error in the pod's events.
pub(super) fn ready(paths: &Paths) -> anyhow::Result<Exit> {
    let state = paths.state();
    let has_files = FILES.iter().all(|(name, _)| Path::new(FILES_DIR).join(name).is_file());
    if has_files && state.current().is_ok_and(|generation| generation.snapshot().is_ok()) {
        return Ok(Exit::Done);
    }
    match state.recall(FAILURE_FILE)? {
        Some(Failure { error, .. }) => bail!("the pod waits for its users: {error}"),
        None => bail!("the pod waits for its users: the first snapshot is being fetched"),
    }
}
