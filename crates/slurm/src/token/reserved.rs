//! The accounts that no entry of the directory may stand for.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use whosit_config::slurm::Slurm;
use whosit_deliver::accounts::Reserved;
use whosit_login::MAX_FILE_LEN;
use whosit_login::local::PASSWD_FILES;
use whosit_snapshot::{Snapshot, User};

use super::key::read_file;
use super::refusal::{Cause, Refusal, quoted};
use super::users::{is_same, shown};

/// Slurm's own id for a user whom it cannot resolve, and the system's.
const NOBODY: [u32; 2] = [99, 65534];

/// The passwd files of the gateway's machine, which often is the controller's too. An image may have
/// none.
pub(super) fn read_passwd() -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    for file in PASSWD_FILES.map(|file| Path::new(OsStr::from_bytes(file.to_bytes()))) {
        match read_file(file, MAX_FILE_LEN as u64) {
            Ok(bytes) => text.extend(bytes.into_iter().chain([b'\n'])),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(format!("cannot read {}: {error}", file.display())),
        }
    }
    Ok(text)
}

pub(super) fn check_name(slurm: &Slurm, name: &str) -> Result<(), Refusal> {
    let digits = name.trim().trim_start_matches(['+', '-']);
    let why = if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        "Slurm would take it for a uid"
    } else if ["root", "nobody", &slurm.slurm_user].iter().any(|it| it.eq_ignore_ascii_case(name)) {
        "it is a system account"
    } else if slurm.tokens.local_users.iter().any(|it| it == name) {
        "it is one of `local_users`"
    } else {
        return Ok(());
    };
    Err(Cause::Reserved.because(format!("this token cannot act as {}: {why}", quoted(name))))
}

/// `claimed` is the name that led to her, which may be an alias or in another case.
pub(super) fn check_user(
    slurm: &Slurm,
    local: &Reserved,
    snapshot: &Snapshot<'_>,
    claimed: &str,
    user: &User<'_>,
) -> Result<(), Refusal> {
    check_name(slurm, &String::from_utf8_lossy(user.name))?;
    let (tokens, uid) = (&slurm.tokens, user.uid);
    let slurm_user = snapshot.user_by_name(slurm.slurm_user.as_bytes())?;
    let why =
        if uid < tokens.min_uid || NOBODY.contains(&uid) || tokens.reserved_uids.contains(&uid) {
            "its uid is that of a system account"
        } else if slurm_user.is_some_and(|it| it.uid == uid) {
            "its uid is SlurmUser's"
        } else if local.clash_with(user) || local.is_anothers(claimed.as_bytes(), user) {
            "it shares its name, alias or uid with a local account"
        } else if !snapshot.user_by_name(user.name)?.is_some_and(|first| is_same(&first, user)) {
            "Slurm would take the name for another user's"
        } else {
            return Ok(());
        };
    Err(Cause::Reserved.because(format!("this token cannot act as {}: {why}", shown(user))))
}
