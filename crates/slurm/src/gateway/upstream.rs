//! The connections to slurmrestd.
//!
//! slurmrestd authenticates each request by itself and then forgets the token, so users can share
//! a connection. No request is ever written twice, not even a GET: Slurm requeues and reconfigures
//! on those. That is why this pool is not an HTTP library's, which may try again by itself.

use std::fmt::Display;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, HeaderValue};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::{Sleep, sleep, timeout};
use url::Position;
use whosit_config::slurm::{Endpoint, Slurm};
use whosit_net::server::{self, Response, Streamed};
use whosit_net::{Stamp, Tls, TlsClient, explain_tls_failure, locked};

use super::headers;
use super::refusal::{CUT_SHORT, Refusal, TIMEOUT};
use super::turns::{Turn, Turns};

/// For a slot, and for a new connection.
const PATIENCE: Duration = Duration::from_secs(10);

/// slurmrestd closes idle connections, and has room for few. Closing first keeps a request from
/// crossing that close on the wire.
const MAX_IDLE: Duration = Duration::from_secs(2);

/// A reply up to this size goes to the client in one write.
const SMALL: u64 = 64 << 10;

/// Of a reply that the gateway itself reads.
const MAX_FETCHED: usize = 16 << 20;

type Connection = SendRequest<Full<Bytes>>;

struct Authorities {
    settings: Tls,
    /// That of their file, when they were read.
    stamp: Stamp,
    client: TlsClient,
}

pub(super) struct Upstream {
    /// New CAs get a new pool, or a busy connection would outlast the trust in its server.
    pool: Mutex<Arc<Pool>>,
    turns: Arc<Turns>,
}

/// One of `max_requests`.
pub(super) struct Slot {
    pool: Arc<Pool>,
    _turn: Turn,
}

struct Pool {
    endpoint: Endpoint,
    host: HeaderValue,
    tls: Option<Authorities>,
    timeout: Duration,
    /// The newest is last.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// A reply's body on its way to the client, which sets the pace. Dropped early, it closes its
/// connection.
struct Relay {
    body: Incoming,
    connection: Option<Connection>,
    slot: Slot,
    /// Runs while slurmrestd sends nothing.
    silence: Option<Pin<Box<Sleep>>>,
}

impl Upstream {
    pub(super) fn new(slurm: &Slurm, turns: Arc<Turns>) -> Result<Self, String> {
        let (host, is_secure) = match &slurm.url {
            Endpoint::Web(url) => {
                (&url[Position::BeforeHost..Position::AfterPort], url.scheme() == "https")
            }
            Endpoint::Socket(_) => ("localhost", false),
        };
        let tls = is_secure.then(|| load(&slurm.tls())).transpose()?;
        let pool = Pool {
            endpoint: slurm.url.clone(),
            host: host.try_into().map_err(|_| format!("{host} is no host name"))?,
            tls,
            timeout: Duration::from_secs_f64(slurm.gateway.reply_timeout),
            idle: Mutex::default(),
        };
        Ok(Self { pool: Arc::new(pool).into(), turns })
    }

    pub(super) async fn slot(&self) -> Result<Slot, Refusal> {
        let turn = timeout(PATIENCE, self.turns.take()).await;
        Ok(Slot { pool: self.pool(), _turn: turn.map_err(|_| Refusal::busy("max_requests"))? })
    }

    pub(super) fn close_idle(&self) {
        locked(&self.pool().idle).retain(|(_, since)| since.elapsed() < MAX_IDLE);
    }

    pub(super) fn reread(&self) -> Result<(), String> {
        let old = self.pool();
        if let Some(tls) = old.tls.as_ref().filter(|tls| tls.settings.stamp() != tls.stamp) {
            *locked(&self.pool) = Arc::new(Pool {
                endpoint: old.endpoint.clone(),
                host: old.host.clone(),
                tls: Some(load(&tls.settings)?),
                timeout: old.timeout,
                idle: Mutex::default(),
            });
        }
        Ok(())
    }

    fn pool(&self) -> Arc<Pool> {
        locked(&self.pool).clone()
    }
}

impl Slot {
    pub(super) async fn fetch(&self, request: Request<Bytes>) -> Result<Response, Refusal> {
        let (connection, reply) = self.pool.send(request).await?;
        self.pool.collect(connection, reply).await
    }

    pub(super) async fn stream(self, request: Request<Bytes>) -> Result<Streamed, Refusal> {
        let (connection, reply) = self.pool.send(request).await?;
        if reply.body().size_hint().upper().is_some_and(|len| len <= SMALL) {
            return self.pool.collect(connection, reply).await.map(server::whole);
        }
        let relay = |body| Relay { body, connection, slot: self, silence: None };
        Ok(server::streamed(reply.map(relay)))
    }
}

impl Pool {
    /// Gives the connection back too, if it is good for another request once the body is read.
    async fn send(
        &self,
        request: Request<Bytes>,
    ) -> Result<(Option<Connection>, hyper::Response<Incoming>), Refusal> {
        let mut request = request.map(Full::new);
        request.headers_mut().insert(HOST, self.host.clone());
        loop {
            let pooled = self.take().await;
            let is_pooled = pooled.is_some();
            let mut connection = match pooled {
                Some(connection) => connection,
                None => Box::pin(self.connect()).await?,
            };
            let reply = timeout(self.timeout, connection.try_send_request(request)).await;
            match reply.map_err(|_| self.late())? {
                Ok(mut reply) => {
                    headers::strip(reply.headers_mut());
                    // slurmrestd closes after an error, and does not always say so.
                    return Ok(((reply.status().as_u16() < 400).then_some(connection), reply));
                }
                // hyper hands a request back only if it has written none of it.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if is_pooled => request = unsent,
                    _ => return Err(cut_short(error.into_error())),
                },
            }
        }
    }

    async fn collect(
        &self,
        connection: Option<Connection>,
        reply: hyper::Response<Incoming>,
    ) -> Result<Response, Refusal> {
        let (head, body) = reply.into_parts();
        let body = timeout(self.timeout, Limited::new(body, MAX_FETCHED).collect()).await;
        let body = body.map_err(|_| self.late())?.map_err(cut_short)?;
        self.keep(connection);
        Ok(Response::from_parts(head, body.to_bytes()))
    }

    async fn take(&self) -> Option<Connection> {
        loop {
            let (mut connection, since) = locked(&self.idle).pop()?;
            if since.elapsed() < MAX_IDLE
                && matches!(timeout(MAX_IDLE, connection.ready()).await, Ok(Ok(())))
            {
                return Some(connection);
            }
        }
    }

    fn keep(&self, connection: Option<Connection>) {
        locked(&self.idle).extend(connection.map(|it| (it, Instant::now())));
    }

    async fn connect(&self) -> Result<Connection, Refusal> {
        let connection = timeout(PATIENCE, self.dial()).await;
        connection.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| {
            let cause = explain_tls_failure(&error).unwrap_or_else(|| error.to_string());
            let message = format!(
                "the gateway cannot connect to slurmrestd ({cause}); check that it runs, and `url` \
                 under [slurm]"
            );
            Refusal::new(StatusCode::BAD_GATEWAY, "unreachable", message)
        })
    }

    async fn dial(&self) -> io::Result<Connection> {
        let url = match &self.endpoint {
            Endpoint::Web(url) => url,
            Endpoint::Socket(path) => return converse(UnixStream::connect(path).await?).await,
        };
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, url.port_or_known_default().unwrap_or(80))).await?;
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return converse(socket).await };
        converse(tls.client.connect_async(host, socket).await?).await
    }

    fn late(&self) -> Refusal {
        let seconds = self.timeout.as_secs_f64();
        let message =
            format!("slurmrestd gave no answer in {seconds} s, the gateway's `reply_timeout`");
        Refusal::new(StatusCode::GATEWAY_TIMEOUT, TIMEOUT, message)
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, connection, slot, silence } = self.get_mut();
        let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(context) else {
            let timer = silence.get_or_insert_with(|| Box::pin(sleep(slot.pool.timeout)));
            ready!(timer.as_mut().poll(context));
            return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into())));
        };
        *silence = None;
        if frame.is_none() || body.is_end_stream() {
            slot.pool.keep(connection.take());
        }
        Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<Connection> {
    let (sender, driver) =
        http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(driver);
    Ok(sender)
}

fn load(tls: &Tls) -> Result<Authorities, String> {
    let stamp = tls.stamp();
    let client = tls.load().map_err(|error| error.to_string())?;
    Ok(Authorities { settings: tls.clone(), stamp, client })
}

fn cut_short(cause: impl Display) -> Refusal {
    let message = format!("slurmrestd's answer was cut short, or is not HTTP ({cause})");
    Refusal::new(StatusCode::BAD_GATEWAY, CUT_SHORT, message)
}
