//! A publisher's store over HTTP, for followers that cannot reach the store itself. However many
//! they are, the store sees one reader.

mod headers;
mod mirror;
mod recent;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use mirror::{Mirror, Tagged, Tap};
use tokio::time::timeout;
use whosit_net::server::header::{CACHE_CONTROL, ETAG, HeaderMap, HeaderValue};
use whosit_net::server::{self, Response, StatusCode};

use super::{Publisher, is_for_followers};
use crate::HEAD;

/// How long a request waits to hear from the store, before it is given the head in memory.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Endpoint {
    mirror: Arc<Mirror>,
    waiting: AtomicUsize,
}

impl Endpoint {
    /// From now on, what `publisher` writes goes to the followers at once, without being read back.
    pub fn start(publisher: &mut Publisher) -> Self {
        let mirror = Mirror::start(publisher.objects.clone());
        publisher.objects = Arc::new(Tap(mirror.clone()));
        Self { mirror, waiting: AtomicUsize::new(0) }
    }

    /// Answers `GET /<name>`. Who may ask is the caller's matter.
    pub async fn get(&self, name: &str, request: &HeaderMap) -> Response {
        if !is_for_followers(name) {
            return missing();
        }
        if name == HEAD {
            return self.head(request).await;
        }
        match self.mirror.object(name).await {
            Ok(Some(object)) => found(&object, request, "private, max-age=31536000, immutable"),
            Ok(None) => missing(),
            Err(_) => unavailable(),
        }
    }

    /// How many requests are being held.
    pub fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    /// Lets go of the store, and answers the requests that are being held.
    pub fn close(&self) {
        self.mirror.close();
    }

    async fn head(&self, request: &HeaderMap) -> Response {
        let mut view = self.mirror.view();
        // This client may have seen a newer head, in the store or through another replica.
        if !view.borrow().is_known_to(request) {
            _ = timeout(STORE_PATIENCE, self.mirror.look_again()).await;
        }
        let wait = headers::wait(request);
        if let Some(seconds) = wait {
            let _counted = Counted::among(&self.waiting);
            let news = view.wait_for(|view| view.is_closed || !view.is_known_to(request));
            _ = timeout(Duration::from_secs(seconds), news).await;
        }
        let mut response = match &view.borrow().head {
            Some(Some(head)) => found(head, request, "private, no-cache"),
            Some(None) => missing(),
            None => unavailable(),
        };
        let applied = wait.and_then(|seconds| format!("wait={seconds}").try_into().ok());
        if let Some(applied) = applied {
            response.headers_mut().insert("preference-applied", applied);
        }
        response
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.close();
    }
}

/// A request is dropped where it stands when its client goes away.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn among(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn found(object: &Tagged, request: &HeaderMap, caching: &'static str) -> Response {
    let mut response = Response::default();
    if headers::has(request, &object.etag) {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
    } else {
        response =
            server::response(StatusCode::OK, "application/octet-stream", object.bytes.clone());
    }
    let caching = HeaderValue::from_static(caching);
    response.headers_mut().extend([(ETAG, object.etag.clone()), (CACHE_CONTROL, caching)]);
    response
}

fn missing() -> Response {
    server::text(StatusCode::NOT_FOUND, "there is no such object")
}

fn unavailable() -> Response {
    let line = "the publisher cannot read this from its store; see the publisher's log";
    server::text(StatusCode::SERVICE_UNAVAILABLE, line)
}
