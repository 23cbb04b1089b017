//! One client, from the handshake to the close. Whatever goes wrong costs only that client, and
//! is not logged: anyone who can reach the port could fill the log.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::stall::Stall;
use super::{Crowded, PATIENCE, Peer, Request, Site};

const CROWDED_PATIENCE: Duration = Duration::from_secs(1);

const MAX_HEADER_LEN: usize = 32 << 10;

type Sites = watch::Receiver<Option<Arc<Site>>>;

pub(super) async fn serve(
    socket: TcpStream,
    peer: Peer,
    site: Arc<Site>,
    mark: Option<Crowded>,
    sites: Sites,
) {
    _ = socket.set_nodelay(true);
    let socket = Stall::new(socket, patience(mark));
    let Some(certificate) = &site.certificate else {
        return converse(socket, peer, &site, mark, sites).await;
    };
    // Boxed, or every plain connection would carry the room for a TLS session.
    Box::pin(async {
        if let Ok(Ok(stream)) = timeout(patience(mark), certificate.acceptor().accept(socket)).await
        {
            converse(stream, peer, &site, mark, sites).await;
        }
    })
    .await;
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    site: &Site,
    mark: Option<Crowded>,
    mut sites: Sites,
) {
    let first_request = Notify::new();
    let service = service_fn(|mut request: Request| {
        first_request.notify_one();
        request.extensions_mut().insert(peer);
        if let Some(mark) = mark {
            request.extensions_mut().insert(mark);
        }
        let answer = (site.handler)(request);
        async { Ok::<_, Infallible>(answer.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(site.keep_alive)
            .max_header_size(MAX_HEADER_LEN)
            .half_close(site.always_finishes)
            .keep_alive(mark.is_none())
            .serve_connection(TokioIo::new(stream), service)
    );
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        Err(_) = timeout(patience(mark), first_request.notified()) => return,
        _ = sites.changed() => {}
    }
    connection.as_mut().graceful_shutdown();
    _ = connection.await;
}

fn patience(mark: Option<Crowded>) -> Duration {
    if mark.is_some() { CROWDED_PATIENCE } else { PATIENCE }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::super::{Server, StatusCode, text};
    use super::*;

    #[test]
    fn an_idle_connection_is_closed_after_the_sites_own_time() {
        let server = Server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let site = Site::new(None, 1, |_| async { text(StatusCode::OK, "hello") });
        let mut client = std::net::TcpStream::connect(server.address()).unwrap();
        client.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        server.show(site.keeping_alive(PATIENCE / 20));

        let mut answer = String::new();
        client.set_read_timeout(Some(PATIENCE * 9 / 10)).unwrap();
        client.read_to_string(&mut answer).unwrap();
        assert!(answer.ends_with("hello\n"));
    }
}
