//! Keeps one issuer's keys current, on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::watch;
use tracing::{info, warn};
use url::Url;
use whosit_config::slurm::Issuer;
use whosit_net::fetch::{Settings, Web};
use whosit_net::{Password, Tls};

use super::jwks::KeySet;
use super::jwt::Jwt;
use super::key::read_file;
use super::refusal::quoted;

const MAX_DOCUMENT: u64 = 1 << 20;

/// The least time between two fetches, however many tokens name a key that is not known.
const GAP: Duration = Duration::from_secs(1);

/// How long a request waits for a fetch.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(10);

/// Keys that the issuer has not confirmed for this long, beyond `poll_interval`, are given up.
const MAX_STALE: Duration = Duration::from_secs(86_400);

/// The thread ends when this is dropped.
pub(super) struct Fetcher {
    state: watch::Receiver<State>,
    wake: SyncSender<()>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub(super) keys: Arc<KeySet>,
    /// It grows with each change of the keys.
    pub(super) epoch: u64,
    /// Whether the last fetch worked.
    pub(super) is_up: bool,
    began: Option<Instant>,
}

impl Fetcher {
    /// A file is read at once, so that a wrong one stops the start. A server may be down.
    pub(super) fn start(issuer: &Issuer) -> Result<Self, String> {
        let mut first = State::default();
        if issuer.jwks_file.is_some() {
            first = State { keys: Arc::new(fetch(issuer)?), is_up: true, ..first };
        }
        let ((state, receiver), (wake, woken)) = (watch::channel(first), mpsc::sync_channel(1));
        let issuer = issuer.clone();
        let thread = std::thread::Builder::new().name("issuer".into());
        thread.spawn(move || run(&issuer, &state, &woken)).map_err(|error| error.to_string())?;
        Ok(Self { state: receiver, wake })
    }

    pub(super) fn epoch(&self) -> u64 {
        self.state.borrow().epoch
    }

    /// If the token names a key that is not known, this waits for the next fetch.
    pub(super) async fn keys_for(&self, jwt: &Jwt<'_>) -> State {
        let known = self.state.borrow().clone();
        if known.keys.knows(jwt) {
            return known;
        }
        let (asked, mut state) = (Instant::now(), self.state.clone());
        self.fetch_soon();
        let fetched = state.wait_for(|it| it.began >= Some(asked) || it.keys.knows(jwt));
        match tokio::time::timeout(PATIENCE, fetched).await {
            Ok(Ok(state)) => state.clone(),
            _ => State { is_up: false, ..known },
        }
    }

    pub(super) fn fetch_soon(&self) {
        _ = self.wake.try_send(());
    }
}

fn run(issuer: &Issuer, state: &watch::Sender<State>, woken: &Receiver<()>) {
    let name = issuer.name();
    let refresh =
        if issuer.jwks_file.is_some() { GAP } else { Duration::from_secs(issuer.poll_interval) };
    let (mut confirmed, mut last_problem) = (Instant::now(), None);
    loop {
        _ = woken.try_recv();
        let (began, mut next) = (Instant::now(), state.borrow().clone());
        let (keys, problem) = match fetch(issuer) {
            Ok(keys) => {
                confirmed = began;
                (Some(keys), None)
            }
            Err(problem) => {
                ((confirmed.elapsed() > refresh + MAX_STALE).then(KeySet::default), Some(problem))
            }
        };
        let keys = keys.filter(|keys| *keys != *next.keys);
        match (&problem, keys.as_ref().unwrap_or(&next.keys).len()) {
            _ if keys.is_none() && problem == last_problem && next.began.is_some() => {}
            (Some(problem), count) => {
                warn!("issuer {name}: cannot get its keys, and goes on with {count}: {problem}");
            }
            (None, 0) => warn!("issuer {name}: it has no RSA, P-256, P-384 or Ed25519 signing key"),
            (None, count) => info!("issuer {name}: signing keys: {count}"),
        }
        if let Some(keys) = keys {
            (next.keys, next.epoch) = (Arc::new(keys), next.epoch + 1);
        }
        state.send_replace(State { is_up: problem.is_none(), began: Some(began), ..next });

        let pause = if problem.is_some() { refresh.min(RETRY) } else { refresh };
        last_problem = problem;
        if woken.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
            return;
        }
        std::thread::sleep(GAP.saturating_sub(began.elapsed()));
    }
}

fn fetch(issuer: &Issuer) -> Result<KeySet, String> {
    if let Some(file) = &issuer.jwks_file {
        let bytes = read_file(file, MAX_DOCUMENT).map_err(|error| error.to_string());
        let keys = bytes.and_then(|it| KeySet::parse(whosit_net::text::decode(&it).as_bytes()));
        return keys.map_err(|problem| format!("{}: {problem}; check `jwks_file`", file.display()));
    }
    let (url, is_ours) = match &issuer.jwks_url {
        Some(url) => (issuer.key_url(url)?, true),
        None => discover(issuer)?,
    };
    let keys = get(issuer, &url, is_ours).and_then(|body| KeySet::parse(&body));
    keys.map_err(|problem| match is_ours || issuer.token_file.is_none() {
        true => at(&url, &problem),
        false => at(&url, &format!("{problem}; `token_file` goes there only as `jwks_url`")),
    })
}

/// Where the keys are, and whether that is on the issuer's own server.
fn discover(issuer: &Issuer) -> Result<(Url, bool), String> {
    let base = issuer.issuer.trim_end_matches('/');
    let url = issuer.key_url(&format!("{base}/.well-known/openid-configuration"))?;
    let body = get(issuer, &url, true).map_err(|problem| at(&url, &problem))?;
    let document: Value = serde_json::from_slice(&body).unwrap_or_default();
    let Some((named, keys)) = document["issuer"].as_str().zip(document["jwks_uri"].as_str()) else {
        return Err(at(
            &url,
            "it has no `issuer` and `jwks_uri`; check `issuer`, or set `jwks_url`",
        ));
    };
    if named != issuer.issuer {
        let problem = format!("it is for {}; `issuer` must match to the letter", quoted(named));
        return Err(at(&url, &problem));
    }
    let keys = issuer.key_url(keys).map_err(|it| at(&url, &format!("its `jwks_uri`: {it}")))?;
    let is_ours = keys.origin() == url.origin();
    Ok((keys, is_ours))
}

/// The bearer token goes only to a server that the config names.
fn get(issuer: &Issuer, url: &Url, is_ours: bool) -> Result<Vec<u8>, String> {
    let web = Web::new(&Settings {
        token: issuer.token_file.clone().filter(|_| is_ours).map(Password::File),
        allow_cleartext: issuer.allow_cleartext,
        tls: Tls { ca_file: issuer.ca_file.clone(), ..Tls::default() },
        timeout: RETRY,
        retries: 0,
        ..Settings::default()
    })?;
    // An issuer has no such setting.
    let reply = web
        .get(url, &[("accept", "application/json, application/jwk-set+json")], MAX_DOCUMENT)
        .map_err(|problem| problem.replace(", or raise `reply_timeout`", ""))?;
    if reply.status == 200 { Ok(reply.body) } else { Err(web.refusal(&reply)) }
}

/// Without the password or the query that a URL may have.
fn at(url: &Url, problem: &str) -> String {
    format!("{}{}: {problem}", url.origin().ascii_serialization(), url.path())
}
