//! Asks for the entries whose `modifyTimestamp` is recent.
//!
//! Only the server's own stamps say what is recent, so the clocks need not agree. They count whole
//! seconds, so each second is asked for until it is surely over. An entry that is replicated here
//! with an older stamp is left to the census, like a deletion.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::feed::{Marks, News, Touch};
use super::rest::Rest;
use crate::base::Base;
use crate::entry::{self, Entry};
use crate::ldap::failure::Failure;
use crate::ldap::search::{Manner, Session};

const STAMP: &str = "modifyTimestamp";
const FORMAT: &str = "%Y%m%d%H%M%S";

/// The rest of a stamp's second, and time for a write that began in it to be committed.
const OPEN_FOR: Duration = Duration::from_millis(1900);

pub(super) struct Timestamps {
    tops: Vec<Base>,
    /// The first second that is asked for.
    floor: i64,
    /// The latest stamp so far, in a form that sorts.
    latest: Vec<u8>,
    /// The seconds that the server's clock has reached, and since when that is known.
    open: VecDeque<(i64, Instant)>,
    /// What the last poll found. With a time, another change may yet hide behind the same stamp.
    reported: HashMap<(String, Marks), Option<Instant>>,
    /// Without an index, the server looks at every entry.
    pub(super) rest: Rest,
}

impl Timestamps {
    pub(super) fn new(tops: Vec<Base>) -> Self {
        let (latest, open, reported) = Default::default();
        Self { tops, floor: 0, latest, open, reported, rest: Rest::new(10) }
    }

    pub(super) fn observe(&mut self, entry: &Entry<'_>) {
        if let Some(stamp) = entry.values(STAMP).next().filter(|it| **it > *self.latest) {
            self.latest = stamp.into();
        }
    }

    /// Returns whether the server has stamps. The first entries that were read may have changed
    /// before the last were, so the feed begins that much before the latest stamp.
    pub(super) fn begin(&mut self, took: Duration) -> bool {
        let Some(latest) = self.take_latest() else { return false };
        self.floor = latest - (took + OPEN_FOR).as_secs_f64().ceil() as i64;
        true
    }

    pub(super) fn news(
        &mut self,
        session: &mut Session<'_>,
        mut attributes: Vec<&str>,
    ) -> Result<News, Failure> {
        let started = Instant::now();
        let floor = Timestamp::from_second(self.floor).unwrap_or_default();
        let filter = format!("({STAMP}>={}Z)", floor.strftime(FORMAT));
        attributes.push("hasSubordinates");
        let mut news = News { is_partial: true, ..News::default() };
        for top in self.tops.clone() {
            session.search_as(Manner::Changes, &top, &filter, &attributes, &mut |entry| {
                self.observe(&entry);
                let has_exact_stamp = entry.values("entryCSN").next().is_some();
                news.add(Touch { has_exact_stamp, ..Touch::new(&entry) });
                Ok(())
            })?;
        }
        self.rest.begin(started);
        let earlier = std::mem::take(&mut self.reported);
        news.touched.retain(|touch| {
            let report = (touch.dn.clone(), touch.marks);
            let open_until =
                earlier.get(&report).copied().unwrap_or(Some(Instant::now() + OPEN_FOR));
            let stays_open = |until: &Instant| !touch.has_exact_stamp && started < *until;
            self.reported.insert(report, open_until.filter(stays_open));
            open_until.is_some()
        });
        while let Some(&(second, _)) = self.open.front().filter(|it| it.1 + OPEN_FOR <= started) {
            self.floor = self.floor.max(second + 1);
            self.open.pop_front();
        }
        self.take_latest();
        Ok(news)
    }

    /// A stamp from the future would hide all changes until then, so our clock caps it. If ours is
    /// the one that is behind, the server is only asked for more than is needed.
    fn take_latest(&mut self) -> Option<i64> {
        let latest = entry::time(&std::mem::take(&mut self.latest))?;
        let second = latest.min(Timestamp::now()).as_second();
        self.open.push_back((second, Instant::now()));
        Some(second)
    }
}
