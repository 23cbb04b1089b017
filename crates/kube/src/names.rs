//! The names and paths that users, the chart and running pods depend on.

/// `"true"` opts a pod in, and `"false"` out. A label, so that a webhook's selector can see it.
pub(crate) const INJECT_LABEL: &str = "whosit/inject";
/// Containers to leave alone, with commas between.
pub(crate) const SKIP_ANNOTATION: &str = "whosit/skip-containers";
/// Containers that get a rendered passwd and group, with commas between, or `*`.
pub(crate) const FILES_ANNOTATION: &str = "whosit/rendered-files";
/// The container that runs sshd, or `"false"`.
pub(crate) const LOGINS_ANNOTATION: &str = "whosit/logins";
/// The version of the whosit that injected the pod.
pub(crate) const INJECTED_ANNOTATION: &str = "whosit/injected";

pub(crate) const SIDECAR: &str = "whosit";
pub const DEFAULT_SECRET: &str = "whosit-follower";

/// Where the sidecar leaves the next four, for the pod's other containers.
pub const FILES_DIR: &str = "/.whosit/files";
pub const MODULE_FILE: &str = "libnss_whosit.so.2";
pub const PAM_FILE: &str = "pam_whosit.so";
pub const HELPER_FILE: &str = "helper";
pub const PROBE_FILE: &str = "probe";

/// Where the sidecar finds a folder for each container, with its image's `passwd` and `group`, and
/// one of the next two if it wants something. The answer goes in a folder of the same name in
/// [`FILES_DIR`].
pub const REQUESTS_DIR: &str = "/.whosit/requests";
pub const WANTS_SOCKET: &str = "nscd";
pub const WANTS_FILES: &str = "files";
pub const SOCKET_FILE: &str = "socket";

pub(crate) const CONFIG_VOLUME: &str = "whosit-config";
pub(crate) const STATE_VOLUME: &str = "whosit-state";
pub(crate) const FILES_VOLUME: &str = "whosit-files";
pub(crate) const NSSWITCH_VOLUME: &str = "whosit-nsswitch";
pub(crate) const VOLUMES: [&str; 4] = [CONFIG_VOLUME, STATE_VOLUME, FILES_VOLUME, NSSWITCH_VOLUME];

/// Only a pod with logins has these. The preparer of a container `logins` is `whosit-logins`.
pub(crate) const LOGINS_STEP: &str = "whosit-wire-logins";
pub(crate) const LOGINS_VOLUME: &str = "whosit-logins";

pub(crate) const NSSWITCH: &str = "/etc/nsswitch.conf";
pub(crate) const PASSWD: &str = "/etc/passwd";
pub(crate) const GROUP: &str = "/etc/group";
/// Files that whosit makes from the container's own, which may be mounts.
pub(crate) const REWRITTEN: [&str; 3] = [NSSWITCH, PASSWD, GROUP];
pub(crate) const SOCKET_DIR: &str = "/var/run/nscd";

const MAX_NAME_LEN: usize = 63;

/// The folder of `container`'s request, and that of its answer. No container's name has a dot.
pub(crate) fn exchange(container: &str) -> String {
    format!("{container}.d")
}

/// The init container that prepares `container`.
pub(crate) fn preparer(container: &str) -> String {
    let name = format!("{SIDECAR}-{container}");
    if name.len() <= MAX_NAME_LEN {
        return name;
    }
    let hash = murmur3::murmur3_32(&mut name.as_bytes(), 0).unwrap_or_default();
    format!("{}{hash:08x}", String::from_iter(name.chars().take(MAX_NAME_LEN - 8)))
}
