//! A reverse proxy in front of slurmrestd, which turns a bearer token into a user of the snapshot.
//! `docs/gateway.md` describes it from outside.

mod audit;
mod environment;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod headers;
mod metrics;
mod refusal;
mod submission;
mod trial;
mod turns;
mod upstream;
mod users;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use audit::Entry;
use bytes::Bytes;
use hyper::http::request::Parts;
use metrics::Metrics;
use refusal::Refusal;
use submission::Change;
use trial::Trials;
use turns::Turns;
use upstream::{Slot, Upstream};
use users::Users;
use whosit_config::slurm::{self, Slurm};
use whosit_net::server::{self, Crowded, Method, Request, Response, StatusCode, Streamed};
use whosit_store::State;

use crate::rest;
use crate::token::{Gate, Pass};

/// A request that has waited longer, for its turn, its body or a trial, is judged again.
const FRESH: Duration = Duration::from_millis(1);

/// What one config makes of the gateway.
pub struct Gateway {
    shared: Arc<Shared>,
    settings: slurm::Gateway,
    gate: Gate,
    upstream: Upstream,
    trials: Trials,
}

/// What outlasts a change of the config.
pub struct Shared {
    users: Users,
    metrics: Metrics,
    turns: Arc<Turns>,
    is_draining: AtomicBool,
}

impl Gateway {
    /// `earlier` is the gateway whose place it takes. After an error, that one is as it was.
    pub fn start(
        slurm: &Slurm,
        shared: Arc<Shared>,
        earlier: Option<&Self>,
    ) -> Result<Self, String> {
        let upstream = Upstream::new(slurm, shared.turns.clone())?;
        let gate = earlier.map_or_else(|| Gate::start(slurm), |it| it.gate.successor(slurm))?;
        shared.turns.set_limit(slurm.gateway.max_requests);
        Ok(Self {
            upstream,
            gate,
            settings: slurm.gateway.clone(),
            trials: Trials::default(),
            shared,
        })
    }

    /// To be called every second, off the server's thread. An error leaves the last good CAs in use.
    pub fn tick(&self) -> Result<(), String> {
        self.trials.forget_old();
        self.upstream.close_idle();
        self.upstream.reread()
    }

    pub async fn answer(self: Arc<Self>, request: Request) -> Streamed {
        if let Some(page) = self.shared.page(&request) {
            return server::whole(page);
        }
        let mut entry = Entry::new(&request);
        let response = self.pass_on(request, &mut entry).await.unwrap_or_else(|refusal| {
            let response = server::whole(refusal.response());
            entry.refusal = Some(refusal);
            response
        });
        self.shared.metrics.count(&entry, response.status());
        entry.write(response.status());
        response
    }

    async fn pass_on(&self, request: Request, entry: &mut Entry) -> Result<Streamed, Refusal> {
        if request.extensions().get::<Crowded>().is_some() {
            return Err(Refusal::busy("max_connections"));
        }
        let (head, body) = request.into_parts();
        let mut pass = self.admit(&head, entry).await?;
        // The slot comes first, so that `max_requests` bounds the bodies that are held in memory.
        let slot = self.upstream.slot().await?;
        let body = server::body(Request::new(body), self.settings.max_body).await?;
        let change = Change::of(&head.method, head.uri.path());
        let is_submission = change.as_ref().is_some_and(|it| it.is_submission);
        if let (Some(Change { version, .. }), Some(account)) = (change, &pass.account) {
            // A cluster that takes no submissions must still let her cancel a job.
            let failure = self.trials.ask(&slot, version, &pass, account).await?;
            if let Some(reply) = failure.filter(|_| is_submission) {
                return Ok(server::whole(reply));
            }
        }
        if entry.started.elapsed() > FRESH {
            pass = self.admit(&head, entry).await?;
        }
        match is_submission {
            true => self.submit(&head, body, &pass, slot, entry).await,
            false => slot.stream(headers::request(&head, &pass.token, body)?).await,
        }
    }

    async fn admit(&self, head: &Parts, entry: &mut Entry) -> Result<Pass, Refusal> {
        let (token, claimed_name) = headers::credentials(&head.headers)?;
        let now = rest::now();
        let verdict = match self.gate.verify(token, now).await {
            Ok(verified) => {
                let admit = |it: &whosit_snapshot::Snapshot<'_>| {
                    self.gate.admit(&verified, claimed_name, it, now)
                };
                self.shared.users.with(admit).ok_or_else(Refusal::no_snapshot)?
            }
            Err(refusal) => Err(refusal),
        };
        entry.identify(&verdict);
        Ok(verdict?)
    }

    async fn submit(
        &self,
        head: &Parts,
        mut body: Bytes,
        pass: &Pass,
        slot: Slot,
        entry: &mut Entry,
    ) -> Result<Streamed, Refusal> {
        if let Some(account) = &pass.account {
            let defaults = environment::defaults(&pass.name, account, &self.settings.path);
            body = environment::complete(&body, &defaults).map_or(body, Bytes::from);
        }
        let reply = slot.fetch(headers::request(head, &pass.token, body)?).await;
        let reply = reply.map_err(Refusal::of_submission)?;
        entry.job_id = submission::job_id(reply.body());
        Ok(server::whole(reply))
    }
}

impl Shared {
    /// The state folder need not have a snapshot yet.
    pub fn new(state: State) -> Self {
        let metrics = Metrics::new();
        let turns = Turns::new(metrics.in_flight.clone()).into();
        Self { users: Users::new(state), metrics, turns, is_draining: false.into() }
    }

    /// For the metrics: whether the last attempt to reread a part of the settings failed.
    pub fn report(&self, part: &'static str, is_failing: bool) {
        self.metrics.report(part, is_failing);
    }

    /// From now on `/readyz` fails.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
    }

    /// The pages that need no token.
    fn page(&self, request: &Request) -> Option<Response> {
        let unready = |why| server::text(StatusCode::SERVICE_UNAVAILABLE, why);
        let has_snapshot = || self.users.with(|_| ()).is_some();
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return None;
        }
        Some(match request.uri().path() {
            "/readyz" if self.is_draining.load(Ordering::Relaxed) => unready("draining"),
            "/readyz" if !has_snapshot() => unready("there is no snapshot yet"),
            "/healthz" | "/livez" | "/readyz" => server::text(StatusCode::OK, "ok"),
            "/metrics" => {
                let is_ready = has_snapshot();
                self.report("snapshot", is_ready && self.users.is_failing());
                self.metrics.page(is_ready, self.users.age())
            }
            _ => return None,
        })
    }
}
