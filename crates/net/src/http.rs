//! An HTTP client with whosit's TLS settings, size limits and time-outs. It follows no redirect.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;
use std::{fmt, io};

use reqwest::header::HeaderMap;
use reqwest::{NoProxy, Proxy, Request, Response, StatusCode};
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};

use crate::tls::Stamp;
use crate::{Tls, explain_tls_failure, locked, too_large};

/// Beyond the time-out, a transfer gets one more second for each of these many bytes.
const SLOWEST: f64 = 32768.0;

/// An error's body is read only for its cause.
const ERROR_LEN: usize = 4096;

pub(crate) struct Client {
    tls: Tls,
    timeout: Duration,
    proxy: Option<Url>,
    socket: Option<PathBuf>,
    error_len: usize,
    /// Apart, so that a store without TLS never loads the system's CAs.
    plain: Mutex<Option<(Stamp, reqwest::Client)>>,
    secure: Mutex<Option<(Stamp, reqwest::Client)>>,
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

/// The cause with its cure.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct Failure {
    pub(crate) problem: String,
    /// Another try may well work, and would not take long.
    pub(crate) is_passing: bool,
}

/// Runs requests on the caller's thread, and has no thread of its own while idle.
pub(crate) struct Runtime(Option<tokio::runtime::Runtime>);

impl Client {
    pub(crate) fn new(tls: Tls, timeout: Duration) -> Self {
        let (plain, secure) = Default::default();
        Self { tls, timeout, proxy: None, socket: None, error_len: ERROR_LEN, plain, secure }
    }

    /// Every request then goes through it, whatever the environment says.
    pub(crate) fn with_proxy(self, proxy: Option<Url>) -> Self {
        Self { proxy, ..self }
    }

    /// Every request then goes to this Unix socket, whatever host it names.
    pub(crate) fn with_socket(self, socket: Option<PathBuf>) -> Self {
        Self { socket, ..self }
    }

    /// For a server whose errors must be parsed.
    pub(crate) fn with_error_len(self, error_len: usize) -> Self {
        Self { error_len, ..self }
    }

    /// `hold` is for how long the server has been asked to delay its answer.
    pub(crate) async fn send(
        &self,
        request: Request,
        hold: Duration,
        limit: u64,
    ) -> Result<Reply, Failure> {
        let is_secure = request.url().scheme() == "https";
        let pool = if is_secure { &self.secure } else { &self.plain };
        let stamp = if is_secure { self.tls.stamp() } else { Stamp::default() };
        let known = locked(pool).clone().filter(|(then, _)| *then == stamp);
        let client = known.map_or_else(|| self.build(is_secure), |(_, client)| Ok(client))?;
        *locked(pool) = Some((stamp, client.clone()));

        let sent = request.body().and_then(reqwest::Body::as_bytes).map_or(0, <[u8]>::len);
        let exchange = async {
            let response = timeout(hold + self.allowance(sent), client.execute(request)).await;
            self.read(response.map_err(|_| self.late("gave no answer"))??, limit).await
        };
        // Starting afresh picks up a change to the system's CAs too.
        exchange.await.inspect_err(|_| *locked(pool) = None)
    }

    async fn read(&self, mut response: Response, limit: u64) -> Result<Reply, Failure> {
        let (status, started, mut body) = (response.status(), Instant::now(), Vec::new());
        if status.is_success() && response.content_length().is_some_and(|len| len > limit) {
            return Err(Failure::new(too_large(limit)));
        }
        // Memory that is reserved and never filled costs nothing.
        _ = body.try_reserve_exact(response.content_length().unwrap_or(0).min(limit) as usize);
        while status.is_success() || body.len() < self.error_len {
            let deadline =
                (started + self.allowance(body.len())).min(Instant::now() + self.timeout);
            let chunk = timeout_at(deadline, response.chunk()).await;
            let Some(chunk) = chunk.map_err(|_| self.late("sent too little"))?? else { break };
            if status.is_success() && (body.len() + chunk.len()) as u64 > limit {
                return Err(Failure::new(too_large(limit)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, headers: std::mem::take(response.headers_mut()), body })
    }

    fn build(&self, is_secure: bool) -> Result<reqwest::Client, Failure> {
        let has_tls = is_secure || self.proxy.as_ref().is_some_and(|it| it.scheme() == "https");
        let tls = if has_tls { &self.tls } else { &Tls { verify: false, ..Tls::default() } };
        let config = tls.load().map_err(Failure::new)?.config().map_err(Failure::new)?;
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(config)
            .https_only(is_secure)
            .user_agent(concat!("whosit/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(1)
            .connect_timeout(self.timeout)
            .no_proxy();
        if let Some(socket) = &self.socket {
            builder = builder.unix_socket(socket.clone());
        }
        // A proxy would see all of a plain request, even of one that is meant for loopback.
        let proxy = variable("HTTPS_PROXY").or_else(|| variable("https_proxy"));
        if let Some(chosen) = &self.proxy {
            builder = builder.proxy(Proxy::all(chosen.clone())?);
        } else if let Some(proxy) = proxy.filter(|_| is_secure) {
            let proxy =
                Proxy::https(proxy).map_err(|_| Failure::new("HTTPS_PROXY is not a URL"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_env()));
        }
        Ok(builder.build()?)
    }

    fn allowance(&self, bytes: usize) -> Duration {
        self.timeout + Duration::from_secs_f64(bytes as f64 / SLOWEST)
    }

    fn late(&self, what: &str) -> Failure {
        Failure::new(format!(
            "the server {what} in {} s; check it and the network, or raise `reply_timeout`",
            self.timeout.as_secs()
        ))
    }
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn is_passing(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..=504)
    }
}

impl Failure {
    pub(crate) fn new(problem: impl fmt::Display) -> Self {
        Self { problem: problem.to_string(), is_passing: false }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // A URL's query can hold a token.
        let error = error.without_url();
        let io_errors = || causes(&error).filter_map(|cause| cause.downcast_ref::<io::Error>());
        if let Some(problem) = io_errors().find_map(explain_tls_failure) {
            return Self::new(problem);
        }
        let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
        let problem = if error.is_connect() {
            format!("cannot connect ({cause}); check the URL, and that the server runs")
        } else {
            format!("the answer is cut short or is not HTTP ({cause}); check the server")
        };
        Self { problem, is_passing: !error.is_timeout() }
    }
}

impl Runtime {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Some(tokio::runtime::Builder::new_current_thread().enable_all().build()?)))
    }

    pub(crate) fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("it is taken only on drop").block_on(async {
            // Nothing has looked at the pool since the last call. This lets it drop the
            // connections that the server has closed.
            tokio::task::yield_now().await;
            work.await
        })
    }
}

impl Drop for Runtime {
    /// A plain drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// `error` and all that led to it. `io::Error::source` would skip the error that it wraps.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// A server's words, made fit for one line of a terminal or a log.
pub(crate) fn printable(text: &str) -> String {
    let shown = text.trim().chars().take(200);
    shown.map(|c| if c.is_ascii_graphic() { c } else { ' ' }).collect()
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether others on the network could read what is sent there.
pub fn is_exposed(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() != "https" && !is_loopback
}
