//! An HTTP/1.1 server on a thread of its own, plain or with TLS. A request that waits costs a socket
//! and a few buffers.

mod body;
mod certificate;
mod connection;
mod stall;
mod tokens;

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

pub use body::body;
use bytes::Bytes;
pub use certificate::Certificate;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper::header::{CONTENT_TYPE, HeaderValue};
pub use hyper::{Method, StatusCode, header};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
pub use tokens::Tokens;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub type Request = hyper::Request<hyper::body::Incoming>;
pub type Response = hyper::Response<Bytes>;

/// A response whose body need not be at hand yet. [`whole`] and [`streamed`] make one.
pub type Streamed = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Server {
    address: SocketAddr,
    site: watch::Sender<Option<Arc<Site>>>,
    ended: mpsc::Receiver<()>,
}

/// What a server answers, and how.
pub struct Site {
    certificate: Option<Arc<Certificate>>,
    max_connections: usize,
    /// Whether a handler runs to its end even if the client hangs up.
    always_finishes: bool,
    /// For a later request's header, with the idle time before it.
    keep_alive: Duration,
    handler: Box<dyn Fn(Request) -> Answer + Send + Sync>,
}

type Answer = Pin<Box<dyn Future<Output = Streamed> + Send>>;

/// Among the extensions of every request: the client's address.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// Among the extensions of a request that came when the server was full. Its connection closes after
/// the answer. So a health check still gets through, and whatever is costly can be refused.
#[derive(Clone, Copy)]
pub struct Crowded;

/// For the handshake, for a request's header with the idle time before it, and for a client that
/// takes none of its answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// How many connections may be [`Crowded`]. Any more wait in the kernel's queue.
const OVERFLOW: usize = 64;

/// Descriptors that clients cannot take from the rest of the process.
const RESERVED_FILES: u64 = 192;

/// The kernel cuts it down to `net.core.somaxconn`.
const BACKLOG: u32 = 16_384;

impl Server {
    /// Connections queue until there is a [`Site`].
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = runtime.block_on(async { socket.listen(BACKLOG) })?;
        let address = listener.local_addr()?;
        let ((site, sites), (end, ended)) = (watch::channel(None), mpsc::channel());
        thread::Builder::new().name("http".into()).spawn(move || {
            runtime.block_on(accept(listener, sites));
            drop(end);
        })?;
        Ok(Self { address, site, ended })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Connections to an earlier site close once they have their answer.
    pub fn show(&self, site: Site) {
        self.site.send_replace(Some(Arc::new(site)));
    }

    /// Closes the port, and waits at most `grace` for the answers that are under way. Dropping the
    /// server does the same without waiting.
    pub fn stop(self, grace: Duration) {
        drop(self.site);
        _ = self.ended.recv_timeout(grace);
    }
}

impl Site {
    /// `handler` shares one thread with every connection, so it must not block.
    pub fn new<A: Future<Output = Response> + Send + 'static>(
        certificate: Option<Arc<Certificate>>,
        max_connections: usize,
        handler: impl Fn(Request) -> A + Send + Sync + 'static,
    ) -> Self {
        let handler = move |request| {
            let answer = handler(request);
            async { whole(answer.await) }
        };
        Self { always_finishes: false, ..Self::proxy(certificate, max_connections, handler) }
    }

    /// As [`new`](Self::new), for a `handler` that acts elsewhere and must learn the outcome: it is
    /// not dropped when its client hangs up.
    pub fn proxy<A: Future<Output = Streamed> + Send + 'static>(
        certificate: Option<Arc<Certificate>>,
        max_connections: usize,
        handler: impl Fn(Request) -> A + Send + Sync + 'static,
    ) -> Self {
        let handler = Box::new(move |request| Box::pin(handler(request)) as Answer);
        Self { certificate, max_connections, always_finishes: true, keep_alive: PATIENCE, handler }
    }

    /// For clients that do not repeat a request which meets the close of an idle connection. With
    /// a longer time than theirs, they are the ones to close it.
    pub fn keeping_alive(self, keep_alive: Duration) -> Self {
        Self { keep_alive, ..self }
    }
}

/// Raises the soft limit on open files as far as `wanted` connections need and the hard limit lets
/// it, and gives the number that there is room for.
pub fn make_room(wanted: usize) -> usize {
    let others = RESERVED_FILES + OVERFLOW as u64;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let needed = (wanted as u64).saturating_add(others).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < needed) {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(needed), maximum });
    }
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    files.saturating_sub(others).min(wanted as u64).max(1) as usize
}

pub fn response(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

pub fn whole(response: Response) -> Streamed {
    response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync())
}

pub fn streamed(
    response: hyper::Response<impl Body<Data = Bytes, Error = io::Error> + Send + 'static>,
) -> Streamed {
    response.map(BodyExt::boxed_unsync)
}

/// One line for a person to read.
pub fn text(status: StatusCode, line: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

async fn accept(listener: TcpListener, mut sites: watch::Receiver<Option<Arc<Site>>>) {
    let (mut admitted, mut crowded) = (JoinSet::new(), JoinSet::new());
    loop {
        let site = sites.borrow_and_update().clone();
        let has_room = site.as_ref().is_some_and(|site| admitted.len() < site.max_connections);
        let may_accept = has_room || (site.is_some() && crowded.len() < OVERFLOW);
        tokio::select! {
            biased;
            changed = sites.changed() => if changed.is_err() { break },
            Some(_) = admitted.join_next() => {}
            Some(_) = crowded.join_next() => {}
            accepted = listener.accept(), if may_accept => match accepted.ok().zip(site) {
                Some(((socket, peer), site)) => {
                    let (set, mark) =
                        if has_room { (&mut admitted, None) } else { (&mut crowded, Some(Crowded)) };
                    set.spawn(connection::serve(socket, Peer(peer), site, mark, sites.clone()));
                }
                // With no descriptor or memory to be had, the same error would come at once.
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
    drop(listener);
    admitted.join_all().await;
    crowded.join_all().await;
}
