//! From a proposed directory, through the guard, to the next generation: in the store first, if
//! there is one, and then in the state folder.

use jiff::Timestamp;
use whosit_directory::diff::Difference;
use whosit_directory::guard::{Review, Settings};
use whosit_directory::{Counts, Directory, Finding, Resolved};
use whosit_snapshot::Snapshot;

use crate::baseline::Baseline;
use crate::fleet::{Publisher, Session};
use crate::generation::{EXTENDED_FORMAT, FORMAT, Manifest, Record, Report};
use crate::verdict::Verdict;
use crate::writer::{Files, Ledger, Writer};
use crate::{Error, State};

/// One whole read of the sources.
pub struct Proposal {
    /// Some source is to give users. A site may take only its automount maps, say.
    pub expects_users: bool,
    pub resolved: Resolved,
    pub sources: Vec<String>,
    pub guard: Settings,
    pub read_at: Timestamp,
}

pub struct Outcome {
    pub manifest: Manifest,
    pub report: Report,
    pub record: Record,
    pub is_new: bool,
    /// From the generation before, if there was one.
    pub differences: Vec<Difference>,
}

/// One change to a state folder, and to the store that it is published in.
pub struct Editor<'a> {
    pub(crate) writer: Writer,
    pub(crate) session: Option<Session<'a>>,
    pub(crate) baseline: Option<Baseline>,
    /// Damage that was found on the way to the baseline.
    pub warnings: Vec<Finding>,
}

/// What a generation is made for, if not for a sync alone.
#[derive(Default)]
pub(crate) struct Occasion {
    pub(crate) action: &'static str,
    pub(crate) detail: String,
    pub(crate) by: Option<String>,
    pub(crate) approved: Vec<String>,
    /// What a rollback serves.
    pub(crate) restored: Option<Directory>,
}

impl State {
    /// Waits for the folder's lock, and catches up with the store. A baseline from an earlier
    /// [`Editor::finish`] saves checking the snapshot again, if it is still the current one.
    pub fn edit<'a>(
        &self,
        publisher: Option<&'a Publisher>,
        known: Option<Baseline>,
    ) -> Result<Editor<'a>, Error> {
        let mut editor = self.edit_alone(known)?;
        if let Some(publisher) = publisher {
            editor.catch_up(publisher.open()?)?;
        }
        Ok(editor)
    }

    pub(crate) fn edit_alone<'a>(&self, known: Option<Baseline>) -> Result<Editor<'a>, Error> {
        let (writer, mut warnings) = (self.lock()?, Vec::new());
        let is_current = |it: &Baseline| {
            it.is_intact && self.manifest().is_ok_and(|manifest| manifest == *it.manifest())
        };
        let baseline = match known.filter(is_current) {
            None => writer.baseline(&mut warnings)?,
            known => known,
        };
        Ok(Editor { writer, session: None, baseline, warnings })
    }
}

impl Proposal {
    /// Whether it is too little for a first generation.
    pub fn is_empty(&self) -> bool {
        let counts = self.resolved.directory.counts();
        counts.users == 0 && (self.expects_users || counts == Counts::default())
    }
}

impl Editor<'_> {
    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref()
    }

    /// Gives up the lock, having changed nothing more.
    pub fn finish(self) -> Option<Baseline> {
        self.baseline
    }

    /// Gives up the lock, and says what is served.
    pub fn leave(mut self) -> Result<Outcome, Error> {
        let Baseline { generation, report, record, .. } = self.take_baseline()?;
        let manifest = generation.manifest;
        Ok(Outcome { manifest, report, record, is_new: false, differences: Vec::new() })
    }

    /// Whether another publisher has read the source since `read_at`. An older read would undo what
    /// that one saw. A time in the future is a wrong clock, and stops nobody.
    pub fn has_later_read(&self, read_at: Timestamp, now: Timestamp) -> bool {
        let last = self.baseline().filter(|_| self.session.is_some()).map(Baseline::manifest);
        last.is_some_and(|last| read_at < last.source_read && last.source_read <= now)
    }

    /// Installs what the guard lets through.
    pub fn propose(self, proposal: Proposal, now: Timestamp) -> Result<Outcome, Error> {
        if self.baseline.is_none() && proposal.is_empty() {
            return Err(Error::Empty);
        }
        let record = self.baseline().map(|it| it.record.clone()).unwrap_or_default();
        self.advance(proposal, record, Occasion { action: "sync", ..Occasion::default() }, now)
    }

    /// Notes that the source said the same at `read_at` as when it was last proposed.
    pub fn confirm(mut self, read_at: Timestamp) -> Result<(), Error> {
        let baseline = self.take_baseline()?;
        let manifest = Manifest { source_read: read_at, ..baseline.manifest().clone() };
        self.commit_again(&baseline, manifest)
    }

    pub(crate) fn take_baseline(&mut self) -> Result<Baseline, Error> {
        self.baseline.take().ok_or_else(|| Error::NoSnapshot(self.writer.state.dir.clone()))
    }

    /// Commits the baseline's own files under another manifest.
    pub(crate) fn commit_again(&mut self, it: &Baseline, manifest: Manifest) -> Result<(), Error> {
        let proposed = it.has_proposed().then(|| it.generation.proposed_file()).transpose()?;
        let ledger =
            Ledger { report: &it.report, record: &it.record, proposed: proposed.as_deref() };
        let (snapshot, ledger) = (it.generation.bytes(), Some(ledger));
        let shadow = it.shadow.as_deref();
        self.commit(Files { manifest, snapshot, shadow, steps: &[], ledger, trace: None }, Some(it))
            .map(drop)
    }

    pub(crate) fn advance(
        mut self,
        proposal: Proposal,
        mut record: Record,
        mut occasion: Occasion,
        now: Timestamp,
    ) -> Result<Outcome, Error> {
        let Proposal { resolved, sources, guard, read_at, .. } = proposal;
        let Resolved { mut directory, findings, trace, slices, allocations } = resolved;
        let baseline = self.baseline.take();
        (record.slices, record.allocations) = (slices, allocations);
        let (mut holds, mut proposed) = (Vec::new(), None);
        if let Some(baseline) = &baseline {
            let (approved, restored) = (&occasion.approved, occasion.restored.take());
            let verdict = Verdict { baseline, guard, approved, restored, now };
            (holds, proposed) = verdict.apply(&mut directory, &mut record)?;
            baseline.generation.release_memory();
        }
        directory.lock_only(record.locks.iter().map(|lock| &lock.user));
        let (counts, bytes) = (directory.counts(), directory.to_snapshot()?);
        let written = |error| Error::damaged(&self.writer.state.dir, error);
        let snapshot = Snapshot::new(&bytes).map_err(written)?;
        if let Some(proposed) = proposed.as_ref().filter(|_| !holds.is_empty()) {
            // `approve` will compare with this generation, not the last, and must find these ids.
            let terms = record.terms(guard, &holds, now);
            holds = Review::new(&snapshot, proposed, terms).map_err(written)?.holds().to_vec();
        }
        // The record may speak of a map for a while after it has gone.
        let format = match [counts]
            .into_iter()
            .chain(proposed.as_ref().map(Directory::counts))
            .any(|it| it.has_further_maps())
        {
            true => EXTENDED_FORMAT,
            false => baseline.as_ref().map_or(FORMAT, |it| it.manifest().format),
        };
        let shadow = directory.to_shadow_file(proposed.as_ref())?;
        let has_same_shadow =
            baseline.as_ref().and_then(|it| it.shadow.as_ref()) == shadow.as_ref();
        let proposed = proposed.map(|proposed| proposed.to_snapshot()).transpose()?;

        let report = Report { sources, findings, holds, guard };
        let digest = hex::encode(snapshot.digest());
        let unchanged = baseline.as_ref().filter(|it| {
            (it.is_intact && has_same_shadow)
                && (it.manifest().digest == digest && it.record == record)
                && it.report.holds == report.holds
        });
        let (manifest, steps, differences) = match unchanged {
            Some(same) => {
                (Manifest { source_read: read_at, ..same.manifest().clone() }, vec![], vec![])
            }
            None => {
                let manifest = Manifest {
                    format: format.max(record.format()),
                    generation: self.last_generation(baseline.as_ref())? + 1,
                    digest,
                    bytes: bytes.len() as u64,
                    counts,
                    created: now,
                    source_read: read_at,
                    store: None,
                };
                let step = self.step(
                    baseline.as_ref(),
                    (&manifest, &bytes, has_same_shadow),
                    &report,
                    occasion,
                );
                let (step, differences) = step.map_err(written)?;
                (manifest, vec![step], differences)
            }
        };
        let ledger =
            Some(Ledger { report: &report, record: &record, proposed: proposed.as_deref() });
        let files = Files {
            manifest,
            snapshot: &bytes,
            shadow: shadow.as_deref(),
            steps: &steps,
            ledger,
            trace: Some(&trace),
        };
        let manifest = self.commit(files, unchanged)?;
        // Freeing half a million small things takes as long as writing the file, and need not wait.
        _ = std::thread::Builder::new().spawn(move || drop(directory));
        Ok(Outcome { manifest, report, record, is_new: unchanged.is_none(), differences })
    }

    /// A damaged generation keeps its number too.
    fn last_generation(&self, baseline: Option<&Baseline>) -> Result<u64, Error> {
        Ok(match baseline {
            Some(baseline) if baseline.is_intact => baseline.manifest().generation,
            _ => self.writer.numbers()?.first().copied().unwrap_or(0),
        })
    }

    /// The store's conditional write decides, so it comes first. `same` is the current generation,
    /// if that stays.
    fn commit(&mut self, mut files: Files<'_>, same: Option<&Baseline>) -> Result<Manifest, Error> {
        files.manifest.store = self.session.as_mut().map(|it| it.publish(&files)).transpose()?;
        match same.filter(|it| it.is_complete()) {
            Some(same) => self.writer.refresh(&same.generation, &files)?,
            None => self.writer.install(&files)?,
        }
        Ok(files.manifest)
    }
}
