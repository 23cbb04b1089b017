//! From a proposed directory, or an approval, through the guard to the next generation.

use jiff::Timestamp;
use whosit_directory::guard::{Hold, Review, Settings, Terms, id_of_all};
use whosit_directory::{Finding, KeptSlices, Resolved};
use whosit_snapshot::Snapshot;

use crate::generation::{Approval, FORMAT, Generation, Manifest, RECORD, Record, Report};
use crate::writer::{Files, Writer};
use crate::{Error, disk};

/// One whole read of the sources.
pub struct Proposal {
    pub resolved: Resolved,
    pub sources: Vec<String>,
    pub guard: Settings,
    pub read_at: Timestamp,
}

pub struct Outcome {
    pub manifest: Manifest,
    pub report: Report,
    pub is_new: bool,
}

/// The generation that a proposal is compared with.
pub struct Baseline {
    generation: Generation,
    report: Report,
    record: Record,
    /// Only its snapshot is known to be whole, so it must be replaced even if nothing changed.
    is_salvaged: bool,
}

impl Baseline {
    fn open(generation: Generation) -> Result<Self, Error> {
        generation.verify()?;
        generation.release_memory();
        let (report, record) = (generation.report()?, generation.record()?);
        Ok(Self { generation, report, record, is_salvaged: false })
    }

    pub fn snapshot(&self) -> Result<Snapshot<'_>, Error> {
        self.generation.snapshot()
    }

    pub fn slices(&self) -> &KeptSlices {
        &self.record.slices
    }
}

impl Writer {
    /// The newest generation whose snapshot is whole. Each damaged one adds a warning to `findings`.
    pub fn baseline(&self, findings: &mut Vec<Finding>) -> Result<Option<Baseline>, Error> {
        for number in self.numbers()? {
            let dir = self.state.generation_dir(number);
            let damage = match Generation::open(dir).and_then(Baseline::open) {
                Ok(baseline) => return Ok(Some(baseline)),
                Err(Error::Damaged { path, problem }) => format!("{}: {problem}", path.display()),
                Err(error) => return Err(error),
            };
            if let Some(baseline) = self.salvage(number) {
                findings.push(Finding::warning(format!("{damage}; that generation is replaced")));
                return Ok(Some(baseline));
            }
            findings.push(Finding::warning(format!(
                "{damage}; changes are not checked against that generation"
            )));
        }
        Ok(None)
    }

    /// The guard needs little more than a whole snapshot. An older record is better than none.
    fn salvage(&self, number: u64) -> Option<Baseline> {
        let dir = |number| self.state.generation_dir(number);
        let generation = Generation::without_manifest(dir(number), number).ok()?;
        generation.release_memory();
        let mut numbers = self.numbers().ok()?.into_iter().filter(|&older| older <= number);
        let record = numbers.find_map(|it| disk::read_json(&dir(it).join(RECORD)).ok());
        let (report, record) =
            (generation.report().unwrap_or_default(), record.unwrap_or_default());
        Some(Baseline { generation, report, record, is_salvaged: true })
    }

    /// Installs what the guard lets through.
    pub fn propose(
        &self,
        baseline: Option<Baseline>,
        proposal: Proposal,
        now: Timestamp,
    ) -> Result<Outcome, Error> {
        if baseline.is_none() && proposal.resolved.directory.counts().users == 0 {
            return Err(Error::Empty);
        }
        self.advance(baseline, proposal, &[], now)
    }

    /// Lets held changes through, exactly as they were when `status` showed them under these ids.
    pub fn approve(&self, ids: &[String], by: &str, now: Timestamp) -> Result<Outcome, Error> {
        let mut baseline = Baseline::open(self.state.current()?)?;
        let Report { sources, findings, holds, guard } = baseline.report.clone();
        let all = id_of_all(&holds);
        let is_known = |id: &&String| holds.iter().any(|hold| **id == hold.id || **id == all);
        if let Some(unknown) = ids.iter().find(|id| !is_known(id)) {
            return Err(Error::NoSuchHold(unknown.clone()));
        }
        let mut approved = Vec::new();
        for Hold { id, summary, .. } in holds {
            if ids.contains(&id) || ids.contains(&all) {
                approved.push(id.clone());
                baseline.record.approvals.push(Approval {
                    hold: id,
                    summary,
                    by: by.into(),
                    at: now,
                });
            }
        }
        let directory = baseline.generation.proposed()?;
        let read_at = baseline.generation.manifest.source_read;
        // A damaged trace costs `explain` until the next sync, and must not stop an approval.
        let trace = baseline.generation.trace().unwrap_or_default();
        let resolved = Resolved { directory, findings, trace, slices: baseline.slices().clone() };
        let proposal = Proposal { resolved, sources, guard, read_at };
        self.advance(Some(baseline), proposal, &approved, now)
    }

    fn advance(
        &self,
        baseline: Option<Baseline>,
        proposal: Proposal,
        approved: &[String],
        now: Timestamp,
    ) -> Result<Outcome, Error> {
        let Proposal { resolved, sources, guard, read_at } = proposal;
        let Resolved { mut directory, findings, trace, slices } = resolved;
        let mut record = baseline.as_ref().map(|it| it.record.clone()).unwrap_or_default();
        let same_slices = std::mem::replace(&mut record.slices, slices) == record.slices;
        let (mut holds, mut proposed) = (Vec::new(), None);
        if let Some(Baseline { generation, report, .. }) = &baseline {
            let damaged = |error| generation.damaged(error);
            let terms = Terms {
                settings: guard,
                retired: &record.retired,
                outstanding: &report.holds,
                approved,
            };
            let review =
                Review::new(&generation.snapshot()?, &directory, terms).map_err(damaged)?;
            if let Some(hold) = review.holds().iter().find(|hold| approved.contains(&hold.id)) {
                return Err(Error::Entangled(hold.id.clone()));
            }
            proposed = (!review.holds().is_empty()).then(|| directory.clone());
            holds = review.apply(&mut directory, &mut record.retired).map_err(damaged)?;
            generation.release_memory();
        }
        let (counts, bytes) = (directory.counts(), directory.to_snapshot()?);
        // Freeing half a million small things takes as long as writing the file, and need not wait.
        _ = std::thread::Builder::new().spawn(move || drop(directory));
        let written = |error| Error::damaged(&self.state.dir, error);
        let snapshot = Snapshot::new(&bytes).map_err(written)?;
        if let Some(proposed) = &proposed {
            // `approve` will compare with this generation, not the last, and must find these ids.
            let terms = Terms {
                settings: guard,
                retired: &record.retired,
                outstanding: &holds,
                approved: &[],
            };
            holds = Review::new(&snapshot, proposed, terms).map_err(written)?.holds().to_vec();
        }
        let proposed = proposed.map(|proposed| proposed.to_snapshot()).transpose()?;

        let report = Report { sources, findings, holds, guard };
        let digest = hex::encode(snapshot.digest());
        let current = self.current_number()?;
        let unchanged =
            baseline.filter(|Baseline { generation, report: last, is_salvaged, .. }| {
                let manifest = &generation.manifest;
                !is_salvaged
                    && same_slices
                    && Some(manifest.generation) == current
                    && manifest.digest == digest
                    && last.holds == report.holds
            });
        let manifest = match &unchanged {
            Some(same) => Manifest { source_read: read_at, ..same.generation.manifest.clone() },
            None => Manifest {
                format: FORMAT,
                generation: self.numbers()?.first().unwrap_or(&0) + 1,
                digest,
                bytes: bytes.len() as u64,
                counts,
                created: now,
                source_read: read_at,
            },
        };
        let proposed = proposed.as_deref();
        let files = Files {
            manifest: &manifest,
            snapshot: &bytes,
            proposed,
            report: &report,
            record: &record,
            trace: &trace,
        };
        match &unchanged {
            Some(same) => self.refresh(&same.generation, &files)?,
            None => self.install(&files)?,
        }
        Ok(Outcome { manifest, report, is_new: unchanged.is_none() })
    }
}
