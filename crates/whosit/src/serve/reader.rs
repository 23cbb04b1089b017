//! The feed of a machine that reads the sources: makes a generation of each change, and publishes
//! it if there is a store.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tracing::warn;
use whosit_config::{Config, Domain};
use whosit_directory::Finding;
use whosit_sources::{Pace, Reading, TlsHistory, Watch};
use whosit_store::{Baseline, Editor, Error, Manifest, Outcome, Publisher};

use super::log::escaped;
use super::shift::{Shift, back_off, spawn};
use super::status::{Part, Status, is_same};
use crate::feed::{self, Read, Slices, TLS_FILE};

/// How many changes in a row may put off the store's housekeeping.
const MAX_UNTIDY: u32 = 10;

/// A store that refuses every conditional write looks like a race that is lost time after time.
const MAX_RACES: u32 = 5;

/// How many new warnings, and how many new holds, one change puts in the log.
const SHOWN: usize = 20;

struct Reader {
    config: Config,
    warnings: Vec<Finding>,
    publisher: Option<Arc<Publisher>>,
    status: Arc<Status>,
    shift: Arc<Shift>,
    watches: Vec<Arc<Watch>>,
    /// Checked ahead of time, so that a change need not wait for that.
    baseline: Option<Baseline>,
    /// The versions of the sources that were last proposed, and the generation that came of them.
    proposed: Option<(Vec<u64>, Manifest)>,
    written_at: Instant,
    /// The generation at the last housekeeping, and the changes here since.
    tidied: Option<u64>,
    untidy: u32,
    /// When it is due again even with no change: soon after a failure, or else with a full read.
    tidy_at: Instant,
    /// What the log has been told, and is still so.
    told: BTreeSet<String>,
}

enum Round {
    Wrote,
    Idle,
}

pub(super) fn start(
    config: Config,
    warnings: Vec<Finding>,
    history: TlsHistory,
    publisher: Option<Publisher>,
    status: Arc<Status>,
    shift: Arc<Shift>,
) {
    let watch = |domain| Arc::new(watch(domain, &config, history.clone(), &status, &shift));
    let watches: Vec<_> = config.domains.iter().map(watch).collect();
    let names =
        config.domains.iter().zip(1..).map(|(Domain { name, .. }, place)| match &name[..] {
            "" => format!("{place}"),
            name => name.to_owned(),
        });
    let mut facts = status.facts();
    (facts.sources, facts.downloads) = (names.zip(watches.clone()).collect(), None);
    drop(facts);
    let reader = Reader {
        config,
        warnings,
        publisher: publisher.map(Arc::new),
        status,
        shift,
        watches,
        baseline: None,
        proposed: None,
        written_at: Instant::now(),
        tidied: None,
        untidy: 0,
        tidy_at: Instant::now(),
        told: BTreeSet::new(),
    };
    spawn("reader", move || reader.run());
}

fn watch(
    domain: &Domain,
    config: &Config,
    history: TlsHistory,
    status: &Arc<Status>,
    shift: &Arc<Shift>,
) -> Watch {
    let pace = Pace {
        poll: Duration::from_secs_f64(config.serve.poll_interval),
        full_read: Duration::from_secs_f64(config.serve.full_read),
    };
    let (status, shift) = (status.clone(), shift.clone());
    let store = move |history: &TlsHistory| remember(history, &status).map_err(|it| it.to_string());
    domain.source.watch(&domain.rules, pace, history, store, move || shift.wake())
}

/// Each source has a copy of the history, and adds only its own servers to it.
fn remember(history: &TlsHistory, status: &Status) -> Result<(), Error> {
    static WRITING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _writing = WRITING.lock();
    let mut all: TlsHistory = status.claim.state().recall(TLS_FILE)?.unwrap_or_default();
    all.add(history);
    status.claim.remember(TLS_FILE, Some(&all))
}

impl Reader {
    fn run(mut self) {
        let (shift, settings) = (self.shift.clone(), &self.config.serve);
        let tick = Duration::from_secs_f64(settings.poll_interval.min(settings.heartbeat));
        let mut failures = 0;
        while let Some(round) = shift.work(|| self.round()).filter(|_| !shift.is_over()) {
            self.status.observe();
            let error = round.as_ref().err();
            failures = if error.is_some() { failures + 1 } else { 0 };
            let cause = error.and_then(anyhow::Error::downcast_ref);
            if matches!(cause, Some(Error::Overtaken(_))) && failures <= MAX_RACES {
                continue;
            }
            if matches!(cause, Some(Error::Damaged { .. })) {
                // Only a new proposal writes all the files again.
                self.proposed = None;
            }
            self.status.report(Part::Update, error.map(|it| format!("{it:#}")));
            match round {
                Ok(Round::Wrote) => {}
                Ok(Round::Idle) => shift.rest(tick),
                Err(_) => shift.rest(back_off(failures)),
            }
        }
    }

    /// Catches up with the store, and does the most urgent thing that there is to do.
    fn round(&mut self) -> anyhow::Result<Round> {
        for (place, reading) in self.readings().into_iter().enumerate() {
            if reading.read_at.is_some() || reading.error.is_some() {
                self.status.report(Part::Source(place), reading.error);
            }
        }
        let publisher = self.publisher.clone();
        let editor = self.status.claim.state().edit(publisher.as_deref(), self.baseline.take())?;
        // The next editor will not have these, and this one may propose nothing.
        let warnings = editor.warnings.iter().map(ToString::to_string);
        warnings.filter(|it| self.told.insert(it.clone())).for_each(|it| warn!("{}", escaped(it)));
        if self.shift.is_over() {
            return Ok(Round::Idle);
        }
        let (readings, now) = (self.readings(), Timestamp::now());
        let read_at = oldest(&readings).filter(|&read_at| !editor.has_later_read(read_at, now));
        let current = editor.baseline().map(Baseline::manifest);
        if let Some(read_at) = read_at.filter(|_| self.untidy < MAX_UNTIDY) {
            let last = self.proposed.as_ref().filter(|(it, _)| *it == versions(&readings));
            let Some(((_, own), current)) = last.zip(current) else { return self.propose(editor) };
            if self.is_due(self.written_at) && read_at != current.source_read {
                if is_same(own, current) && editor.warnings.is_empty() {
                    editor.confirm(read_at)?;
                    self.written_at = Instant::now();
                    return Ok(Round::Wrote);
                }
                if has_read_since(current.created, read_at, now) {
                    return self.propose(editor);
                }
            }
        }
        let generation = current.map(|it| it.generation);
        let is_tidy = generation == self.tidied && self.untidy == 0;
        if is_tidy && Instant::now() < self.tidy_at {
            self.baseline = editor.finish();
            return Ok(Round::Idle);
        }
        self.tidy(editor, generation);
        Ok(Round::Wrote)
    }

    fn propose(&mut self, editor: Editor<'_>) -> anyhow::Result<Round> {
        let (entries, readings): (Vec<_>, Vec<_>) =
            self.watches.iter().filter_map(|watch| watch.entries()).unzip();
        let read_at = oldest(&readings).filter(|_| readings.len() == self.watches.len());
        let Some(read_at) = read_at else { return Ok(Round::Idle) };
        let read = Read { entries, read_at, warnings: self.warnings.clone() };
        let proposal = feed::resolve(&editor, &self.config, read, Slices::Keep)?;
        if editor.baseline().is_none() && proposal.is_empty() {
            // No report will be written, and these may say why there is nobody.
            self.tell(proposal.resolved.findings.iter().map(ToString::to_string));
        }
        let Outcome { manifest, report, .. } = editor.propose(proposal, Timestamp::now())?;
        let holds = report.holds.iter().map(|hold| {
            format!("held: {} ({}); review it with `whosit status`", hold.summary, hold.id)
        });
        self.tell(holds.chain(report.findings.iter().map(ToString::to_string)));
        self.proposed = Some((versions(&readings), manifest));
        (self.written_at, self.untidy) = (Instant::now(), self.untidy + 1);
        Ok(Round::Wrote)
    }

    /// A store that cannot be pruned must not keep changes from being published.
    fn tidy(&mut self, editor: Editor<'_>, generation: Option<u64>) {
        let (result, settings) = (editor.tidy(), &self.config.serve);
        let rest = if result.is_ok() { settings.full_read } else { settings.heartbeat };
        self.tidy_at = Instant::now() + Duration::from_secs_f64(rest);
        (self.tidied, self.untidy) = (generation, 0);
        if !matches!(result, Err(Error::Overtaken(_))) {
            self.status.report(Part::Tidy, result.as_ref().err().map(ToString::to_string));
        }
        self.baseline = result.ok().flatten();
    }

    fn tell(&mut self, lines: impl Iterator<Item = String>) {
        let lines = Vec::from_iter(lines);
        let mut news = lines.iter().filter(|line| !self.told.contains(*line));
        news.by_ref().take(SHOWN).for_each(|line| warn!("{}", escaped(line)));
        if let more @ 1.. = news.count() {
            warn!("and {more} more; see `whosit status --all`");
        }
        self.told = lines.into_iter().collect();
    }

    fn is_due(&self, last: Instant) -> bool {
        last.elapsed().as_secs_f64() >= self.config.serve.heartbeat
    }

    fn readings(&self) -> Vec<Reading> {
        self.watches.iter().map(|watch| watch.reading()).collect()
    }
}

/// Another publisher's generation can hold changes from after its `source_read`, as while a census
/// is owed. A read with no news here would undo them, unless it began after that generation was
/// made. A time in the future is a wrong clock, and stops nobody.
fn has_read_since(made: Timestamp, read_at: Timestamp, now: Timestamp) -> bool {
    made <= read_at || now < made
}

/// `None` until every source has been read.
fn oldest(readings: &[Reading]) -> Option<Timestamp> {
    readings.iter().map(|reading| reading.read_at).min()?
}

fn versions(readings: &[Reading]) -> Vec<u64> {
    readings.iter().map(|reading| reading.version).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_read_overrules_a_generation_unless_its_clock_was_wrong() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let verdicts = [5, 15, 25].map(|made| has_read_since(at(made), at(10), at(20)));
        assert_eq!(verdicts, [true, false, true]);
    }
}
