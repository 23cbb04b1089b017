//! The page that Prometheus scrapes. It needs no token, so it names no user.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use whosit_net::server::{self, Response, StatusCode};

use super::audit::Entry;

type Label<T> = [(&'static str, T); 1];

#[derive(Default)]
struct Counts {
    requests: Family<Label<u16>, Counter>,
    refusals: Family<Label<&'static str>, Counter>,
    jobs: Counter,
    failing: Family<Label<&'static str>, Gauge>,
    ready: Gauge,
    /// A family, so that it can be left out.
    age: Family<Vec<(&'static str, u16)>, Gauge>,
}

pub(super) struct Metrics {
    registry: Registry,
    counts: Counts,
    seconds: Histogram,
    pub(super) in_flight: Gauge,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let (counts, in_flight) = (Counts::default(), Gauge::default());
        let seconds = Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let mut page = Registry::with_prefix("whosit_gateway");
        page.register("ready", "Whether there is a snapshot", counts.ready.clone());
        page.register("age_seconds", "Since the directory was read", counts.age.clone());
        page.register("requests", "Requests answered", counts.requests.clone());
        page.register("refusals", "Errors of the gateway's own", counts.refusals.clone());
        page.register("jobs", "Submissions that were given a job id", counts.jobs.clone());
        page.register("request_seconds", "Time until the answer began", seconds.clone());
        page.register("in_flight", "How much of max_requests is in use", in_flight.clone());
        page.register(
            "failing",
            "Whether the part's last rereading failed",
            counts.failing.clone(),
        );
        Self { registry: page, counts, seconds, in_flight }
    }

    pub(super) fn count(&self, entry: &Entry, status: StatusCode) {
        self.counts.requests.get_or_create(&[("status", status.as_u16())]).inc();
        if let Some(refusal) = &entry.refusal {
            self.counts.refusals.get_or_create(&[("cause", refusal.cause)]).inc();
        }
        self.counts.jobs.inc_by(entry.job_id.is_some().into());
        self.seconds.observe(entry.started.elapsed().as_secs_f64());
    }

    pub(super) fn report(&self, part: &'static str, is_failing: bool) {
        self.counts.failing.get_or_create(&[("part", part)]).set(is_failing.into());
    }

    pub(super) fn page(&self, is_ready: bool, age: Option<i64>) -> Response {
        self.counts.age.clear();
        age.inspect(|&age| _ = self.counts.age.get_or_create(&Vec::new()).set(age));
        self.counts.ready.set(is_ready.into());
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes whatever is written to it");
        server::response(StatusCode::OK, server::OPEN_METRICS, text)
    }
}
