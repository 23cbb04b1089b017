//! Waiting for a change at a server that has to be asked again and again.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{ObjectError, Waited};
use crate::locked;

/// Keeps its pace from one wait to the next, so a caller with little patience asks no more often.
pub(super) struct Poller {
    interval: Duration,
    due: Mutex<Instant>,
}

/// A look that took this long, and that the server says it held, needs no pause after it.
const HELD: Duration = Duration::from_millis(500);

impl Poller {
    pub(super) fn new(interval: Duration) -> Self {
        Self { interval, due: Mutex::new(Instant::now()) }
    }

    /// `look` is given the time that is left, and also says whether the server held the request.
    pub(super) fn wait(
        &self,
        patience: Duration,
        mut look: impl FnMut(Duration) -> Result<(Waited, bool), ObjectError>,
    ) -> Result<Waited, ObjectError> {
        let started = Instant::now();
        let left = || patience.saturating_sub(started.elapsed());
        loop {
            let pause = locked(&self.due).saturating_duration_since(Instant::now());
            if pause > left() {
                std::thread::sleep(left());
                return Ok(Waited::Unchanged);
            }
            std::thread::sleep(pause);
            let asked = Instant::now();
            match look(left())? {
                (Waited::Unchanged, true) if asked.elapsed() >= HELD => {}
                // The jitter spreads out followers that were started together.
                (Waited::Unchanged, _) => {
                    *locked(&self.due) =
                        asked + self.interval.mul_f64(0.75 + fastrand::f64() / 2.0);
                }
                (news, _) => return Ok(news),
            }
            if left().is_zero() {
                return Ok(Waited::Unchanged);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_waits_do_not_shorten_the_interval() {
        for claims_to_hold in [false, true] {
            let (poller, mut looks) = (Poller::new(Duration::from_secs(3600)), 0);
            for _ in 0..3 {
                let look = |_| {
                    looks += 1;
                    Ok((Waited::Unchanged, claims_to_hold))
                };
                poller.wait(Duration::from_millis(5), look).unwrap();
            }
            assert_eq!(looks, 1);
        }
    }
}
