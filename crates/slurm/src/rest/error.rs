//! What slurmrestd says when it refuses.

use std::fmt::Display;

use serde::Deserialize;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    text: String,
    status: Option<u16>,
    number: Option<i64>,
    job_id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    errors: Vec<Entry>,
    job_id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    error: String,
    description: String,
    error_number: i64,
}

impl Error {
    /// Slurm's error_number, if it was Slurm that refused.
    pub(crate) fn number(&self) -> Option<i64> {
        self.number
    }

    /// Whether the fault is not this request's: a daemon cannot be reached, or takes no token.
    pub(crate) fn is_outage(&self) -> bool {
        // Communication, slurmctld's in particular, standby mode, and slurmdbd's connection.
        self.number.is_none_or(|it| matches!(it, 1001..=1007 | 1800..=1804 | 2027 | 7000))
    }

    /// A submission can fail, and make a job all the same.
    pub(super) fn job_id(&self) -> Option<u64> {
        self.job_id
    }

    pub(crate) fn new(text: impl Display) -> Self {
        Self { text: text.to_string(), status: None, number: None, job_id: None }
    }

    pub(super) fn accepted_trial(job: &str) -> Self {
        let text = format!(
            "slurmctld made job {job} of a trial that it should refuse; the job is held, so cancel \
             it, and report this as a bug in whosit"
        );
        Self { number: Some(0), ..Self::new(text) }
    }

    /// As after an upgrade to a Slurm that has dropped the version of the API in use.
    pub fn is_unknown_path(&self) -> bool {
        self.status == Some(404) && self.number.is_none()
    }

    /// The status alone does not tell: one error is 422 on Slurm 26.05 and 500 on 24.11.
    pub(super) fn in_reply(what: &str, status: u16, body: &[u8]) -> Option<Self> {
        let body = String::from_utf8_lossy(body);
        let Reply { errors, job_id } = serde_json::from_str(&body).unwrap_or_default();
        let first = errors.iter().find(|it| it.error_number > 0).or(errors.first());
        if status == 304 || (first.is_none() && (200..300).contains(&status)) {
            return None;
        }
        let number = first.map(|it| it.error_number);
        let said = match first {
            Some(it) if it.description.is_empty() || it.description == it.error => {
                format!("error {}, {}", it.error_number, it.error)
            }
            Some(it) => {
                format!("error {}, {} ({})", it.error_number, it.error, it.description.trim())
            }
            None => format!("HTTP {status} {}", body.trim().chars().take(200).collect::<String>()),
        };
        let cure = match (status, number) {
            (401 | 511, _) | (_, Some(1007)) => {
                "; check that `jwt_key_file` is Slurm's jwt_key, and that the clocks agree"
            }
            (_, Some(2002)) => "; check that `slurm_user` is the SlurmUser",
            (_, Some(7000)) => {
                "; check that slurmdbd runs, and that `jwt_key_file` is the jwt_key of slurmdbd.conf"
            }
            _ => "",
        };
        let text = format!("{what}: {}{cure}", said.trim_end());
        Some(Self { text, status: Some(status), number, job_id: job_id.filter(|id| *id > 0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_counts_whatever_the_status() {
        let body = br#"{"errors":[{"error":"Jobs active","error_number":7001}],"job_id":0}"#;
        for status in [200, 422, 500] {
            let error = Error::in_reply("DELETE x", status, body).unwrap();
            assert_eq!((error.number(), error.job_id()), (Some(7001), None));
        }
        assert!(Error::in_reply("GET x", 200, br#"{"errors":[]}"#).is_none());
    }

    #[test]
    fn a_proxys_page_is_an_error_without_a_number() {
        let error = Error::in_reply("GET x", 502, b"Bad Gateway\n").unwrap();
        assert_eq!(
            (error.to_string().as_str(), error.number()),
            ("GET x: HTTP 502 Bad Gateway", None)
        );
    }
}
