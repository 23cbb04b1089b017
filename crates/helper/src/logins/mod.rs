//! `helper logins`: as root in the image of a container that runs sshd, makes what that container
//! mounts to let directory users in. The `kube` crate has the same names.

mod files;
mod sshd;

use core::ffi::CStr;

use files::{MAX_LEN, Path};
use whosit_wiring::{Refusal, pam, sss};

use crate::{Failed, fail, libc, system};

const STACKS: &CStr = c"/etc/pam.d";
const SSHD_STACK: &CStr = c"/etc/pam.d/sshd";

const STACK_COPIES: &CStr = c"/.whosit/logins/pam.d";
const SSHD_STACK_COPY: &CStr = c"/.whosit/logins/pam.d/sshd";
const PROGRAMS: &CStr = c"/.whosit/logins/programs";
const POLICY: &CStr = c"/.whosit/logins/policy";
const DROP_IN: &CStr = c"/.whosit/logins/sshd";

/// The sidecar's own are not root's, and sshd runs no such command.
const COPIED: [(&CStr, &CStr); 2] = [
    (c"/.whosit/files/helper", c"/.whosit/logins/programs/helper"),
    (c"/.whosit/files/pam_whosit.so", c"/.whosit/logins/programs/pam_whosit.so"),
];
/// Where the container finds them.
const HELPER: &[u8] = b"/usr/libexec/whosit/helper";
const MODULE: &[u8] = b"/usr/libexec/whosit/pam_whosit.so";

const MAX_INCLUDE_DEPTH: u8 = 8;

#[derive(Clone, Copy)]
pub(crate) enum Sss<'a> {
    Keep,
    /// `nsswitch` is the container's file, which its preparer has written.
    TakeOut {
        nsswitch: &'a CStr,
    },
}

pub(crate) fn run(container: &CStr, policy: &CStr, sss: Sss<'_>) -> Result<(), Failed> {
    wire(policy, sss).map_err(|Failed| {
        fail(&[
            b"directory users could not log in to the container `",
            container.to_bytes(),
            b"`. To start it without whosit's logins, set the pod's annotation whosit/logins to \
              \"false\"",
        ])
    })
}

fn wire(policy: &CStr, sss: Sss<'_>) -> Result<(), Failed> {
    if libc::is_musl() {
        return Err(fail(&[b"this image has musl, and whosit's PAM module needs glibc"]));
    }
    if !system::exists(SSHD_STACK) {
        return Err(fail(&[b"this image has no /etc/pam.d/sshd; install OpenSSH's server in it"]));
    }
    sshd::check()?;
    copy_stacks()?;
    files::empty_folder(PROGRAMS)?;
    for (from, to) in COPIED {
        files::copy_program(from, to)?;
    }
    if let Sss::TakeOut { nsswitch } = sss {
        take_out_sss(b"sshd", 0)?;
        let mut buffer = [0; MAX_LEN];
        let conf = files::read(nsswitch, &mut buffer)?;
        files::write(nsswitch, |emit| sss::out_of_nsswitch(conf, emit))?;
    }
    add_module()?;
    files::write(POLICY, |emit| emit(policy.to_bytes()))?;
    let user = whosit_wiring::sshd::USER;
    files::write(DROP_IN, |emit| whosit_wiring::sshd::key_command(HELPER, user, emit))
}

/// Links, such as authselect's, become plain files.
fn copy_stacks() -> Result<(), Failed> {
    files::empty_folder(STACK_COPIES)?;
    files::each_file(STACKS, |name, path, stack| {
        files::write_like(path, Path::join(STACK_COPIES, name)?.as_c_str(), |emit| emit(stack))
    })
}

/// From a stack and all that it includes. Others, such as a smart card's, may rest on SSSD alone.
fn take_out_sss(name: &[u8], depth: u8) -> Result<(), Failed> {
    let name = name.strip_prefix(b"/etc/pam.d/").unwrap_or(name);
    if name.starts_with(b"/") || depth > MAX_INCLUDE_DEPTH {
        let why = b", which is outside /etc/pam.d or is included too deeply";
        return Err(fail(&[b"cannot take SSSD out of ", name, why]));
    }
    let (path, mut buffer) = (Path::join(STACKS, name)?, [0; MAX_LEN]);
    let stack = files::read(path.as_c_str(), &mut buffer)?;
    let copy = Path::join(STACK_COPIES, name)?;
    files::write_like(path.as_c_str(), copy.as_c_str(), |emit| sss::out_of_pam(stack, emit))?
        .map_err(|refusal| refused(path.as_c_str(), refusal))?;
    pam::includes(stack).try_for_each(|included| take_out_sss(included, depth + 1))
}

fn add_module() -> Result<(), Failed> {
    let (mut buffer, mut other) = ([0; MAX_LEN], [0; MAX_LEN]);
    let stack = files::read(SSHD_STACK_COPY, &mut buffer)?;
    if let Some(name) = pam::passed_over(stack) {
        let path = Path::join(if name.starts_with(b"/") { c"" } else { STACKS }, name)?;
        let included = files::read(path.as_c_str(), &mut other)?;
        pam::check_passed_over(included).map_err(|refusal| refused(path.as_c_str(), refusal))?;
        pam::check_substack(stack, included).map_err(|refusal| refused(SSHD_STACK, refusal))?;
    }
    files::write_like(SSHD_STACK, SSHD_STACK_COPY, |emit| pam::add(stack, MODULE, emit))?
        .map_err(|refusal| refused(SSHD_STACK, refusal))
}

fn refused(path: &CStr, Refusal { line, why }: Refusal<'_>) -> Failed {
    let line = line.trim_ascii();
    let joint: &[u8] = if line.is_empty() { b"" } else { b": " };
    fail(&[b"cannot edit ", path.to_bytes(), b": ", line, joint, why.as_bytes()])
}
