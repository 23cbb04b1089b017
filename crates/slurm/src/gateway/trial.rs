//! Learns, before a request that changes something, whether slurmctld knows the user.
//!
//! Slurm 24.11 takes a name that it cannot resolve for uid 99, and queues the job as nobody's. It
//! takes a name that its own /etc/passwd has for that account, whose jobs she could then cancel.
//!
//! No query says who the caller is taken for. But the first thing that slurmctld does with a
//! submission, before any plugin sees it, is to compare its `user_id` and then its `group_id` with
//! the caller's. So a trial with the right user and a wrong group is always refused, and the
//! error's number tells which of the two differed.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hyper::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Value, json};
use whosit_net::locked;
use whosit_net::server::{Method, Response, StatusCode};

use super::headers;
use super::refusal::{Refusal, UNKNOWN_TO_SLURM};
use super::upstream::Slot;
use crate::rest::trial::{
    self, INVALID_JOB_ID, INVALID_LICENSES, NO_ASSOCIATION, NOBODY, OTHER_GID, OTHER_UID,
};
use crate::token::{Account, Pass};

/// Only a name that slurmctld takes for root or SlurmUser gets past both comparisons.
const PAST_THE_IDS: [i64; 3] = [INVALID_JOB_ID, NO_ASSOCIATION, INVALID_LICENSES];

/// The highest that slurmrestd takes.
const STRANGE_GID: u32 = i32::MAX as u32 - 1;

/// How long a good answer is believed. From 26.05, Slurm itself refuses nobody's jobs.
const MEMORY: Duration = Duration::from_secs(5);
const MEMORY_FROM_26: Duration = Duration::from_secs(600);

/// Until when each name and uid is taken as known.
#[derive(Default)]
pub(super) struct Trials(Mutex<HashMap<(String, u32), Instant>>);

impl Trials {
    /// Gives nothing if she is known. If Slurm fails for another reason, such as an API version
    /// that it lacks, this gives its reply.
    pub(super) async fn ask(
        &self,
        slot: &Slot,
        version: &str,
        pass: &Pass,
        account: &Account,
    ) -> Result<Option<Response>, Refusal> {
        let who = (pass.name.clone(), account.uid);
        if locked(&self.0).get(&who).is_some_and(|&until| Instant::now() < until) {
            return Ok(None);
        }
        let mut request = headers::signed(&pass.token, body(account).to_string().into())?;
        let path = format!("/slurm/{version}/job/submit").parse();
        *request.uri_mut() = path.map_err(|_| Refusal::bad_request("the path is not valid"))?;
        *request.method_mut() = Method::POST;
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let reply = slot.fetch(request).await.map_err(Refusal::of_trial)?;

        let said: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let errors = said["errors"].as_array().map_or(&[][..], Vec::as_slice);
        let has = |number: i64| errors.iter().any(|error| error["error_number"] == number);
        if !has(OTHER_GID) {
            let is_another = reply.status().is_success()
                || [OTHER_UID, NOBODY].into_iter().chain(PAST_THE_IDS).any(has);
            return if is_another {
                Err(unknown(&pass.name, account.uid))
            } else {
                Ok(Some(reply))
            };
        }
        let major = said["meta"]["slurm"]["version"]["major"].as_str();
        let is_careful = major.and_then(|it| it.parse().ok()).is_some_and(|it: u32| it >= 26);
        let memory = if is_careful { MEMORY_FROM_26 } else { MEMORY };
        locked(&self.0).insert(who, Instant::now() + memory);
        Ok(None)
    }

    pub(super) fn forget_old(&self) {
        let now = Instant::now();
        locked(&self.0).retain(|_, until| now < *until);
    }
}

fn body(account: &Account) -> Value {
    let gid = STRANGE_GID - u32::from(account.gid == STRANGE_GID);
    trial::body(json!({ "user_id": account.uid.to_string(), "group_id": gid.to_string() }))
}

fn unknown(name: &str, uid: u32) -> Refusal {
    let message = format!(
        "slurmctld does not know {name} as uid {uid}, so nothing was done. A new user can \
         try again in a few seconds. If it lasts, an administrator can run `whosit slurm doctor` \
         with that name"
    );
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, UNKNOWN_TO_SLURM, message)
}
