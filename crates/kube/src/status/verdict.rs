//! What is wrong with a pod, from its spec and from what its whosit says.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Row;
use crate::pod;

#[derive(Debug, Serialize)]
pub struct Problem {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    NotInjected,
    Old,
    Lagging,
    /// It has no snapshot, or cannot be asked.
    NoAnswer,
}

pub(super) type Answer = Result<Status, String>;

/// The part of `whosit status --json` that matters here.
#[derive(Deserialize)]
pub(super) struct Status {
    manifest: Manifest,
    age_seconds: u64,
    last_failure: Option<Failure>,
}

#[derive(Deserialize)]
struct Manifest {
    generation: u64,
    store: Store,
}

#[derive(Deserialize)]
struct Store {
    id: String,
    epoch: u64,
}

#[derive(Deserialize)]
struct Failure {
    error: String,
}

pub(super) struct Publisher<'a> {
    pub(super) pod: &'a Value,
    pub(super) answer: Answer,
}

/// `answer` is `None` for a pod with no sidecar.
pub(super) fn follower(pod: &Value, answer: Option<&Answer>, publishers: &[Publisher<'_>]) -> Row {
    let mut row = Row::new(pod, pod::sidecar(pod), answer);
    let Some(answer) = answer else {
        row.add(Kind::NotInjected, "replace the pod, or see that the webhook selects it".into());
        return row;
    };
    let uncovered = pod::uncovered(pod);
    if !uncovered.is_empty() {
        row.add(Kind::NotInjected, format!("in the container {}", uncovered.join(", ")));
    }
    let own: Vec<_> = answer.iter().flat_map(|status| status.publishers(publishers)).collect();
    let mut images: Vec<_> = own.iter().map(|(publisher, _)| publisher.image()).collect();
    if images.is_empty() {
        images.extend(publishers.iter().map(Publisher::image));
    }
    if let Some(image) = images.first().filter(|_| !images.contains(&text_of(&row.image))) {
        row.add(Kind::Old, format!("the publisher runs {image}"));
    }
    if let Ok(status) = answer {
        let failure = status.last_failure.as_ref().map(|it| it.error.clone());
        let behind = status.lead(publishers).map(|it| format!("the publisher has generation {it}"));
        // A publisher that cannot be asked has that problem in its own row.
        let is_orphan = own.is_empty() && publishers.iter().all(|it| it.answer.is_ok());
        let orphan = (is_orphan && !publishers.is_empty())
            .then(|| format!("no publisher here has its store, {}", status.manifest.store.id));
        let causes = Vec::from_iter([behind, orphan, failure].into_iter().flatten());
        if !causes.is_empty() {
            row.add(Kind::Lagging, causes.join("; "));
        }
    }
    row
}

/// Neither finished nor on its way out.
pub(super) fn is_live(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && !matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}

pub(super) fn check_running(pod: &Value, container: &str) -> Result<(), String> {
    let lists = ["initContainerStatuses", "containerStatuses"].map(|it| &pod["status"][it]);
    let mut statuses = lists.into_iter().filter_map(Value::as_array).flatten();
    let state = statuses.find(|it| it["name"] == container).map_or(&Value::Null, |it| &it["state"]);
    if state["running"].is_object() {
        return Ok(());
    }
    let reason = ["waiting", "terminated"].iter().find_map(|it| state[it]["reason"].as_str());
    Err(format!("it is not running ({}); see `kubectl describe`", reason.unwrap_or("Pending")))
}

/// The namespace and the name.
pub(super) fn place(pod: &Value) -> (&str, &str) {
    ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap_or_default()).into()
}

fn text_of(image: &Option<String>) -> &str {
    image.as_deref().unwrap_or_default()
}

impl Status {
    /// Whether it is behind, and knows of no reason.
    pub(super) fn may_be_fetching(&self, publishers: &[Publisher<'_>]) -> bool {
        self.last_failure.is_none() && self.lead(publishers).is_some()
    }

    /// The generation of its publisher, if that is ahead.
    fn lead(&self, publishers: &[Publisher<'_>]) -> Option<u64> {
        let newest = self.publishers(publishers).map(|(_, status)| status.position()).max();
        newest.filter(|&newest| newest > self.position()).map(|(_, generation)| generation)
    }

    fn publishers<'a>(
        &self,
        all: &'a [Publisher<'a>],
    ) -> impl Iterator<Item = (&'a Publisher<'a>, &'a Self)> {
        let answered = all.iter().filter_map(|it| Some((it, it.answer.as_ref().ok()?)));
        answered.filter(|(_, status)| status.manifest.store.id == self.manifest.store.id)
    }

    fn position(&self) -> (u64, u64) {
        (self.manifest.store.epoch, self.manifest.generation)
    }
}

impl Publisher<'_> {
    pub(super) fn row(&self) -> Row {
        let mut row = Row::new(self.pod, self.container(), Some(&self.answer));
        if let Ok(Status { last_failure: Some(Failure { error }), .. }) = &self.answer {
            row.add(Kind::Lagging, error.clone());
        }
        row
    }

    fn container(&self) -> Option<&Value> {
        self.pod["spec"]["containers"].as_array()?.iter().find(|it| it["name"] == "publisher")
    }

    fn image(&self) -> &str {
        self.container().and_then(|it| it["image"].as_str()).unwrap_or_default()
    }
}

impl Row {
    fn new(pod: &Value, container: Option<&Value>, answer: Option<&Answer>) -> Self {
        let ((namespace, name), status) = (place(pod), answer.and_then(|it| it.as_ref().ok()));
        let silence = answer.and_then(|it| it.as_ref().err()).cloned();
        Self {
            namespace: namespace.into(),
            name: name.into(),
            image: container.and_then(|it| it["image"].as_str()).map(Into::into),
            generation: status.map(|it| it.manifest.generation),
            age_seconds: status.map(|it| it.age_seconds),
            problems: Vec::from_iter(
                silence.map(|message| Problem { kind: Kind::NoAnswer, message }),
            ),
        }
    }

    fn add(&mut self, kind: Kind, message: String) {
        self.problems.push(Problem { kind, message });
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::NotInjected => "not injected",
            Kind::Old => "old whosit",
            Kind::Lagging => "lagging",
            Kind::NoAnswer => "no answer",
        };
        write!(f, "{kind}: {}", self.message)
    }
}
