//! Which pods lack whosit, run an old one or lag behind their publisher.

mod kubectl;
mod verdict;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

pub use kubectl::Kubectl;
use serde::Serialize;
use serde_json::Value;
use verdict::{Answer, Publisher};
pub use verdict::{Kind, Problem};

use crate::{names, pod};

/// How many pods are asked at once.
const AT_ONCE: usize = 16;

/// The time that a follower gets to fetch a generation that is brand new.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize)]
pub struct Report {
    pub publishers: Vec<Row>,
    pub pods: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub namespace: String,
    pub name: String,
    /// Of whosit, and not of the workload.
    pub image: Option<String>,
    pub generation: Option<u64>,
    pub age_seconds: Option<u64>,
    pub problems: Vec<Problem>,
}

impl Report {
    /// With no namespaces named, it looks in all.
    pub fn gather(kubectl: &Kubectl, namespaces: &[String]) -> Result<Self, String> {
        let mut pods = kubectl.pods(namespaces)?;
        pods.retain(verdict::is_live);
        let (publishers, mut pods): (Vec<_>, Vec<_>) = pods.iter().partition(|it| is_publisher(it));
        pods.retain(|it| pod::is_selected(it) || pod::sidecar(it).is_some());

        // Publishers are asked first, so a follower that keeps up is never behind their answer.
        let publishers =
            each(&publishers, |pod| Publisher { pod, answer: ask(kubectl, pod, "publisher") });
        let rows = each(&pods, |pod| {
            let look = || {
                let answer = pod::sidecar(pod).map(|_| ask(kubectl, pod, names::SIDECAR));
                (verdict::follower(pod, answer.as_ref(), &publishers), answer)
            };
            match look() {
                (_, Some(Ok(status))) if status.may_be_fetching(&publishers) => {
                    thread::sleep(GRACE);
                    look().0
                }
                (row, _) => row,
            }
        });
        Ok(Self { publishers: publishers.iter().map(Publisher::row).collect(), pods: rows })
    }

    pub fn needs_attention(&self) -> bool {
        let mut rows = self.publishers.iter().chain(&self.pods);
        self.publishers.is_empty() || rows.any(|row| !row.problems.is_empty())
    }
}

fn is_publisher(pod: &Value) -> bool {
    let labels = &pod["metadata"]["labels"];
    labels["app.kubernetes.io/name"] == "whosit"
        && labels["app.kubernetes.io/component"] == "publisher"
}

fn ask(kubectl: &Kubectl, pod: &Value, container: &str) -> Answer {
    verdict::check_running(pod, container)?;
    kubectl.exec(verdict::place(pod), container, &["whosit", "status", "--json"])
}

/// `items.map(work)`, on several threads.
fn each<'a, T: Send>(items: &[&'a Value], work: impl Fn(&'a Value) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(places.map_while(|place| Some((place, work(items.get(place)?)))))
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers = Vec::from_iter(items.iter().take(AT_ONCE).map(|_| scope.spawn(worker)));
        workers.into_iter().flat_map(|it| it.join().expect("a worker does not panic")).collect()
    });
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}
