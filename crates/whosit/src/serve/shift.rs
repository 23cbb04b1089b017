//! The time that one feed works under one config, and its rests.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

/// A feed may be stuck in a call to a server, so nobody joins its thread. Once its shift is over
/// it begins no change, and leaves when it can.
#[derive(Default)]
pub(super) struct Shift {
    flags: Mutex<Flags>,
    changed: Condvar,
}

#[derive(Default)]
struct Flags {
    is_over: bool,
    is_woken: bool,
    is_working: bool,
}

impl Shift {
    /// Does `work`, unless the shift is over.
    pub(super) fn work<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let mut flags = Some(self.flags()).filter(|flags| !flags.is_over)?;
        (flags.is_working, flags.is_woken) = (true, false);
        drop(flags);
        let result = work();
        self.set(|flags| flags.is_working = false);
        Some(result)
    }

    /// Ends early if there was a [`wake`](Self::wake) since the last work began.
    pub(super) fn rest(&self, time: Duration) {
        self.wait(time, |flags| flags.is_woken || flags.is_over);
    }

    pub(super) fn wake(&self) {
        self.set(|flags| flags.is_woken = true);
    }

    pub(super) fn is_over(&self) -> bool {
        self.flags().is_over
    }

    /// Waits at most `grace` for the work that is under way.
    pub(super) fn end(&self, grace: Duration) {
        self.set(|flags| flags.is_over = true);
        self.wait(grace, |flags| !flags.is_working);
    }

    fn wait(&self, time: Duration, until: impl Fn(&Flags) -> bool) {
        drop(self.changed.wait_timeout_while(self.flags(), time, |flags| !until(flags)));
    }

    fn set(&self, change: impl FnOnce(&mut Flags)) {
        change(&mut self.flags());
        self.changed.notify_all();
    }

    fn flags(&self) -> MutexGuard<'_, Flags> {
        self.flags.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn spawn(name: &str, feed: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(feed).expect("the feed needs a thread");
}

/// The rest after so many failures in a row. Chance spreads a fleet out, so that it does not fall on
/// a store all at once.
pub(super) fn back_off(failures: u32) -> Duration {
    const FIRST: Duration = Duration::from_millis(200);
    const LONGEST: Duration = Duration::from_secs(15);
    let longest = FIRST.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
    longest.min(LONGEST).mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_grow_to_a_cap_and_differ() {
        assert!(back_off(1) <= back_off(2) && back_off(2) <= back_off(3));
        let late = [8, 40, u32::MAX].map(|failures| back_off(failures).as_secs_f64());
        assert!(late.iter().all(|rest| (7.5..=15.0).contains(rest)) && late[0] != late[1]);
    }
}
