//! `max_requests`, which holds for the requests of an old config and a new one together.

use std::sync::{Arc, Mutex};

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Semaphore;
use whosit_net::locked;

pub(super) struct Turns {
    free: Semaphore,
    count: Mutex<Count>,
    in_flight: Gauge,
}

/// One request's leave to be at slurmrestd.
pub(super) struct Turn(Arc<Turns>);

#[derive(Default)]
struct Count {
    limit: usize,
    /// Free or taken. It is above a limit that was lowered, until enough requests have ended.
    existing: usize,
}

impl Turns {
    /// There are none until [`Self::set_limit`] is called.
    pub(super) fn new(in_flight: Gauge) -> Self {
        Self { free: Semaphore::new(0), count: Mutex::default(), in_flight }
    }

    pub(super) fn set_limit(&self, limit: usize) {
        let mut count = locked(&self.count);
        self.free.add_permits(limit.saturating_sub(count.existing));
        let gone = self.free.forget_permits(count.existing.saturating_sub(limit));
        *count = Count { limit, existing: count.existing.max(limit) - gone };
    }

    /// First come, first served.
    pub(super) async fn take(self: &Arc<Self>) -> Turn {
        self.free.acquire().await.expect("the semaphore is never closed").forget();
        self.in_flight.inc();
        Turn(self.clone())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Turns { free, count, in_flight } = &*self.0;
        let mut count = locked(count);
        if count.existing > count.limit {
            count.existing -= 1;
        } else {
            free.add_permits(1);
        }
        in_flight.dec();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    fn take_all(turns: &Arc<Turns>) -> Vec<Turn> {
        let take = || match pin!(turns.take()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(turn) => Some(turn),
            Poll::Pending => None,
        };
        std::iter::from_fn(take).collect()
    }

    #[test]
    fn a_new_limit_counts_the_requests_that_are_under_way() {
        let turns = Arc::new(Turns::new(Gauge::default()));
        turns.set_limit(3);
        let mut taken = take_all(&turns);
        turns.set_limit(5);
        taken.extend(take_all(&turns));
        assert_eq!(taken.len(), 5);

        taken.pop();
        turns.set_limit(2);
        taken.truncate(2);
        assert_eq!(take_all(&turns).len(), 0);
        taken.clear();
        assert_eq!(take_all(&turns).len(), 2);
    }
}
