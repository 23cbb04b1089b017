//! A trial job of a user, and how far it gets.

use serde_json::json;

use super::facts::Answer;
use super::{Doctor, Error};
use crate::rest::now;
use crate::rest::trial::{
    INVALID_JOB_ID, INVALID_LICENSES, NO_ASSOCIATION, NOBODY, OTHER_GID, OTHER_UID,
};

#[derive(Clone, Copy, Default)]
pub(super) struct Trial<'a> {
    pub name: &'a str,
    /// slurmctld compares these with what it finds for the name.
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub partition: Option<&'a str>,
}

impl Trial<'_> {
    pub(super) fn run(&self, doctor: &Doctor<'_>) -> Result<Answer, Error> {
        if self.name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Answer::Other("Slurm takes a name of digits for a uid".into()));
        }
        let mut job = json!({});
        for (field, value) in [
            ("user_id", self.uid.map(|uid| uid.to_string())),
            ("group_id", self.gid.map(|gid| gid.to_string())),
            ("partition", self.partition.map(str::to_owned)),
        ] {
            if let Some(value) = value {
                job[field] = value.into();
            }
        }
        // A token with her identity would teach slurmctld her uid, and so hide the fault.
        let token = doctor.client.key().mint(self.name, now());
        let error = doctor.client.trial(&token, job)?;
        Ok(match error.number() {
            Some(NOBODY) => Answer::Nobody,
            Some(OTHER_UID) => Answer::OtherUid,
            Some(OTHER_GID) => Answer::OtherGid,
            Some(NO_ASSOCIATION) => Answer::NoAssociation,
            Some(MISSING_PARTITION_GROUP) => Answer::NotInGroup,
            Some(INVALID_JOB_ID | INVALID_LICENSES) => Answer::Accepted,
            Some(_) => Answer::Other(error.to_string()),
            None => return Err(error.into()),
        })
    }
}

// From slurm_errno.h.
const MISSING_PARTITION_GROUP: i64 = 2003;
