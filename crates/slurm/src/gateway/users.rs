//! The state folder's snapshot. Its header is read for each request, so a lock-out holds at once.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::{info, warn};
use whosit_directory::printable;
use whosit_net::locked;
use whosit_snapshot::{Current, Snapshot};
use whosit_store::State;

/// A damaged file is read whole before it is refused, which is too dear for every request.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Users {
    state: State,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    current: Option<Current>,
    failed_at: Option<Instant>,
}

impl Users {
    pub(super) fn new(state: State) -> Self {
        Self { state, seen: Mutex::default() }
    }

    /// Seconds since the directory was last read.
    pub(super) fn age(&self) -> Option<i64> {
        let read = self.state.manifest().ok()?.source_read;
        Some(jiff::Timestamp::now().duration_since(read).as_secs().max(0))
    }

    /// Whether the last look failed. `age` does not tell, as it reads another file.
    pub(super) fn is_failing(&self) -> bool {
        locked(&self.seen).failed_at.is_some()
    }

    /// Looks at the newest good snapshot, if there has ever been one.
    pub(super) fn with<T>(&self, look: impl FnOnce(&Snapshot<'_>) -> T) -> Option<T> {
        let mut seen = locked(&self.seen);
        let result = match &mut *seen {
            Seen { current: Some(_), failed_at: Some(then) } if then.elapsed() < PAUSE => None,
            Seen { current: Some(current), .. } => Some(current.refresh().map(drop)),
            Seen { current, .. } => {
                Some(Current::open(self.state.dir()).map(|it| *current = Some(it)))
            }
        };
        match result {
            Some(Ok(())) if seen.failed_at.take().is_some() => info!("the snapshot can be read"),
            Some(Err(error)) if seen.failed_at.replace(Instant::now()).is_none() => {
                warn!("cannot read the snapshot: {}", printable(&error.to_string()));
            }
            _ => {}
        }
        Some(look(&seen.current.as_ref()?.snapshot().ok()?))
    }
}
