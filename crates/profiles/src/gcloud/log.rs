//! Entries of Cloud Logging, of which audit entries are one kind.

use serde::Deserialize;
use serde_json::Value;

use super::{Unreadable, objects};

/// One entry from `gcloud logging read`, or from a sink's file.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    log_name: Option<String>,
    pub(crate) timestamp: Option<String>,
    #[serde(rename = "protoPayload")]
    pub(crate) audit: Option<Audit>,
    text_payload: Option<String>,
    json_payload: Option<Payload>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Audit {
    authentication_info: Authentication,
    pub(crate) authorization_info: Vec<Check>,
    pub(crate) resource_name: String,
    pub(crate) status: Status,
}

/// One permission that a call needed.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Check {
    pub(crate) permission: String,
    /// Left out when false.
    pub(crate) granted: bool,
    resource: String,
    resource_attributes: Attributes,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    /// A gRPC code: 0 is success.
    pub(crate) code: i64,
    pub(crate) message: String,
}

impl LogEntry {
    /// Reads an array of entries, or one entry to a line.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Unreadable> {
        let entries: Vec<Self> = objects(text, SOURCE)?;
        let is_foreign =
            |it: &Self| it.log_name.is_none() && it.audit.is_none() && it.text().is_none();
        match entries.iter().position(is_foreign) {
            Some(index) => Err(Unreadable(format!(
                "object {} is not a log entry; write the file with `{SOURCE}`",
                index + 1
            ))),
            None => Ok(entries),
        }
    }

    /// The line of a log file that an agent sent on.
    pub(crate) fn text(&self) -> Option<&str> {
        self.text_payload.as_deref().or_else(|| self.json_payload.as_ref()?.message.as_str())
    }
}

impl Audit {
    pub(crate) fn principal(&self) -> Option<&str> {
        self.authentication_info.principal_email.as_deref()
    }

    /// A call that succeeds may have tried a permission that it could do without.
    pub(crate) fn denied(&self) -> impl Iterator<Item = &Check> {
        let is_denied = |it: &&Check| !it.granted && !it.permission.is_empty();
        self.authorization_info.iter().filter(is_denied).filter(|_| self.status.code != 0)
    }

    pub(crate) fn resource_of<'a>(&'a self, check: &'a Check) -> &'a str {
        let names = [&check.resource, &check.resource_attributes.name];
        names.into_iter().find(|name| !name.is_empty()).unwrap_or(&self.resource_name)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authentication {
    principal_email: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Attributes {
    name: String,
}

#[derive(Debug, Deserialize)]
struct Payload {
    #[serde(default)]
    message: Value,
}

const SOURCE: &str = "gcloud logging read ... --format=json";
