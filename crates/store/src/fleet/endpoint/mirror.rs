//! The store's head in memory, kept current by one thread.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;
use std::{fmt, thread};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use tokio::sync::watch;
use whosit_net::objects::{Object, ObjectError, Objects, Version, Waited};
use whosit_net::server::header::{HeaderMap, HeaderValue};

use super::headers;
use super::recent::{Fetched, Recent};
use crate::HEAD;
use crate::fleet::head::{self, Head};
use crate::fleet::is_for_followers;

/// Also how long the watching thread outlives its endpoint.
const WATCH_PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Mirror {
    objects: Arc<dyn Objects>,
    view: watch::Sender<View>,
    recent: Arc<Recent>,
    /// Counts the starts and the ends of extra looks at the head, so it is odd during one.
    looks: watch::Sender<u64>,
    look: SyncSender<()>,
    warm: SyncSender<()>,
}

#[derive(Default)]
pub(super) struct View {
    /// `None` until the store has answered. It stays while the store is down.
    pub(super) head: Option<Option<Tagged>>,
    pub(super) is_closed: bool,
    changes: u64,
}

#[derive(Clone)]
pub(super) struct Tagged {
    pub(super) bytes: Bytes,
    /// Made from the content, so that replicas agree.
    pub(super) etag: HeaderValue,
}

impl Tagged {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        let etag = format!("\"{}\"", hex::encode(&digest(&SHA256, &bytes).as_ref()[..16]));
        Self { bytes: bytes.into(), etag: etag.try_into().expect("hexadecimal is a valid header") }
    }
}

impl View {
    pub(super) fn is_known_to(&self, request: &HeaderMap) -> bool {
        self.head.iter().flatten().any(|head| headers::has(request, &head.etag))
    }
}

impl Mirror {
    pub(super) fn start(objects: Arc<dyn Objects>) -> Arc<Self> {
        let ((look, look_jobs), (warm, warm_jobs)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        let (view, looks) = (watch::Sender::default(), watch::Sender::default());
        let recent = Arc::new(Recent::new(objects.clone()));
        let mirror = Arc::new(Self { objects, view, recent, looks, look, warm });
        let jobs = [(look_jobs, Self::look as fn(&Self)), (warm_jobs, Self::warm)];
        for (wakes, job) in jobs {
            let mirror = Arc::downgrade(&mirror);
            thread::spawn(move || {
                wakes.iter().map_while(|()| mirror.upgrade()).for_each(|mirror| job(&mirror));
            });
        }
        let watched = mirror.clone();
        thread::spawn(move || watched.watch());
        mirror
    }

    pub(super) fn view(&self) -> watch::Receiver<View> {
        self.view.subscribe()
    }

    pub(super) async fn object(&self, name: &str) -> Fetched {
        self.recent.get(name).await
    }

    /// Ends with a look at the store that began after the call. All who ask meanwhile share it.
    pub(super) async fn look_again(&self) {
        let mut looks = self.looks.subscribe();
        let done = looks.borrow().next_multiple_of(2) + 2;
        _ = self.look.try_send(());
        _ = looks.wait_for(|&count| count >= done).await;
    }

    pub(super) fn close(&self) {
        self.view.send_modify(|view| view.is_closed = true);
    }

    /// The publisher reads the same head at every poll, and it is the one to report a failure.
    fn watch(&self) {
        let (mut known, mut has_looked) = (None, false);
        while !self.view.borrow().is_closed {
            let since = self.changes();
            let found = match has_looked {
                false => self.objects.get(HEAD, head::MAX_LEN),
                true => {
                    match self.objects.wait(HEAD, known.as_ref(), WATCH_PATIENCE, head::MAX_LEN) {
                        Ok(Waited::Unchanged) => continue,
                        Ok(Waited::Changed(object)) => Ok(Some(object)),
                        Ok(Waited::Missing) => Ok(None),
                        Err(error) => Err(error),
                    }
                }
            };
            let is_there = matches!(found, Ok(Some(_)));
            has_looked = found.is_ok_and(|object| {
                known = object.as_ref().map(|it| it.version.clone());
                self.learn(since, object.map(|it| it.bytes))
            });
            if !is_there {
                thread::sleep(RETRY);
            }
        }
    }

    fn look(&self) {
        self.looks.send_modify(|count| *count += 1);
        let since = self.changes();
        if let Ok(object) = self.objects.get(HEAD, head::MAX_LEN) {
            self.learn(since, object.map(|it| it.bytes));
        }
        self.looks.send_modify(|count| *count += 1);
    }

    /// Fetches what a newcomer would ask for, so that one can be served with the store down.
    fn warm(&self) {
        let head = self.view.borrow().head.clone().flatten();
        if let Some(head) = head.and_then(|head| Head::open(&head.bytes, None).ok()) {
            self.recent.warm(&head);
        }
    }

    fn changes(&self) -> u64 {
        self.view.borrow().changes
    }

    /// Takes what the store held at some time after change number `since`. If another thread has
    /// learnt something in that time, there is no telling which is newer, and it gives `false`.
    fn learn(&self, since: u64, head: Option<Vec<u8>>) -> bool {
        let (head, mut is_current) = (head.map(Tagged::new), true);
        let etag = |head: &Option<Tagged>| head.as_ref().map(|it| it.etag.clone());
        let is_new = self.view.send_if_modified(|view| {
            let is_same = view.head.as_ref().is_some_and(|it| etag(it) == etag(&head));
            is_current = is_same || view.changes == since;
            let is_new = is_current && !is_same;
            if is_new {
                (view.head, view.changes) = (Some(head), since + 1);
            }
            is_new
        });
        if is_new {
            _ = self.warm.try_send(());
        }
        is_current
    }
}

/// The store, for the publisher in this process.
pub(super) struct Tap(pub(super) Arc<Mirror>);

impl fmt::Display for Tap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.objects.fmt(f)
    }
}

impl Objects for Tap {
    fn get(&self, name: &str, limit: u64) -> Result<Option<Object>, ObjectError> {
        self.0.objects.get(name, limit)
    }

    fn wait(
        &self,
        name: &str,
        known: Option<&Version>,
        patience: Duration,
        limit: u64,
    ) -> Result<Waited, ObjectError> {
        self.0.objects.wait(name, known, patience, limit)
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), ObjectError> {
        self.0.objects.put(name, bytes)?;
        if is_for_followers(name) {
            self.0.recent.keep(name, bytes.to_vec());
        }
        Ok(())
    }

    fn replace(
        &self,
        name: &str,
        expected: Option<&Version>,
        bytes: &[u8],
    ) -> Result<Option<Version>, ObjectError> {
        let since = self.0.changes();
        let version = self.0.objects.replace(name, expected, bytes)?;
        if name == HEAD && version.is_some() {
            self.0.learn(since, Some(bytes.to_vec()));
        }
        Ok(version)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, ObjectError> {
        self.0.objects.list(folder)
    }

    fn delete(&self, name: &str) -> Result<(), ObjectError> {
        self.0.objects.delete(name)
    }
}
