//! From a verified head to its snapshot: by deltas from the one at hand, or else from a whole one.

use whosit_net::objects::Objects;

use super::head::{Folder, Head, Link};
use crate::Error;
use crate::generation::Generation;
use crate::history::STEPS_KEPT;
use crate::step::{End, Step, claimed_digest};

/// Applying more deltas than this takes longer than starting from the whole snapshot.
pub(super) const MAX_DELTAS: u64 = 50;

pub(super) struct Fetcher<'a> {
    objects: &'a dyn Objects,
    head: &'a Head,
    pub(super) downloaded: u64,
    /// Why the deltas were of no use, if they should have been.
    pub(super) detour: Option<String>,
}

pub(super) struct Fetched {
    pub(super) snapshot: Vec<u8>,
    /// The oldest first.
    pub(super) steps: Vec<Step>,
    pub(super) by_delta: bool,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(objects: &'a dyn Objects, head: &'a Head) -> Self {
        Self { objects, head, downloaded: 0, detour: None }
    }

    pub(super) fn snapshot(&mut self, have: Option<&Generation>) -> Result<Fetched, Error> {
        let head = self.head;
        let is_near = |have: &&Generation| {
            let Some(store) = &have.manifest.store else { return false };
            let behind = head.end.generation.saturating_sub(have.manifest.generation);
            (&store.id, store.epoch) == (&head.store_id, head.epoch)
                && (1..=MAX_DELTAS).contains(&behind)
        };
        if let Some(have) = have.filter(is_near) {
            match self.forward(have.bytes(), have.manifest.generation) {
                Ok((Some(snapshot), steps)) => {
                    return Ok(Fetched { snapshot, steps, by_delta: true });
                }
                Ok((None, _)) => {}
                Err(error) => self.detour = Some(error.to_string()),
            }
        }
        let full = self.full()?;
        let (snapshot, steps) = self.forward(&full, head.full.number)?;
        let snapshot = snapshot.unwrap_or(full);
        if claimed_digest(&snapshot).as_ref() != Some(&head.end.digest) {
            let name = head.full.name(Folder::Snapshots, head.epoch);
            return Err(self.fault(&name, "it is not the snapshot that the manifest names"));
        }
        Ok(Fetched { snapshot, steps, by_delta: false })
    }

    /// The steps before `oldest`, for a publisher's history, as far as the store still has them.
    pub(super) fn history(&mut self, oldest: Option<&Step>) -> Vec<Step> {
        let mut link = oldest.map_or(&self.head.step, |step| &step.header.previous).clone();
        let fetch = std::iter::from_fn(|| {
            let step = self.step(&link.take()?).ok()?;
            link.clone_from(&step.header.previous);
            Some(step)
        });
        fetch.take(STEPS_KEPT as usize).collect()
    }

    /// The object, if it is exactly the one that `link` means.
    pub(super) fn get(&mut self, folder: Folder, link: &Link) -> Result<Vec<u8>, Error> {
        let name = link.name(folder, self.head.epoch);
        let object = self.objects.get(&name, link.bytes.min(u32::MAX.into()))?;
        let bytes = object.ok_or_else(|| self.fault(&name, "it is missing from the store"))?.bytes;
        let found = Link::to(&bytes, link.number);
        self.downloaded += found.bytes;
        if found.bytes < link.bytes {
            let problem = format!("it is cut short: {} of {} bytes", found.bytes, link.bytes);
            return Err(self.fault(&name, problem));
        }
        if found != *link {
            return Err(self.fault(&name, "it has been altered: its hash is not the signed one"));
        }
        Ok(bytes)
    }

    fn full(&mut self) -> Result<Vec<u8>, Error> {
        let link = &self.head.full;
        let packed = self.get(Folder::Snapshots, link)?;
        let file = unpack(&packed).filter(|file| whosit_directory::verify(file).is_ok());
        file.ok_or_else(|| {
            let problem = "it is not a snapshot that this whosit can read; upgrade this one";
            self.fault(&link.name(Folder::Snapshots, self.head.epoch), problem)
        })
    }

    /// What the steps after generation `from` make of `base`, if there are any.
    fn forward(&mut self, base: &[u8], from: u64) -> Result<(Option<Vec<u8>>, Vec<Step>), Error> {
        let (mut end, mut link) = (self.head.end.clone(), self.head.step.clone());
        let mut steps = Vec::new();
        while end.generation > from {
            let broken = "the deltas do not lead back to a generation that is at hand";
            let this = link.ok_or_else(|| self.fault(Folder::Deltas.name(), broken))?;
            let (step, name) = (self.step(&this)?, this.name(Folder::Deltas, self.head.epoch));
            let before: Option<End> = step.header.from.clone().filter(|_| step.header.to == end);
            end = before.ok_or_else(|| self.fault(&name, broken))?;
            link = step.header.previous.clone();
            steps.push((name, step));
        }
        let mut file: Option<Vec<u8>> = None;
        for (name, step) in steps.iter().rev() {
            let next = step.forward(file.as_deref().unwrap_or(base));
            file = Some(next.map_err(|error| self.fault(name, error))?);
        }
        Ok((file, steps.into_iter().rev().map(|(_, step)| step).collect()))
    }

    fn step(&mut self, link: &Link) -> Result<Step, Error> {
        let step = Step::parse(self.get(Folder::Deltas, link)?);
        step.ok_or_else(|| self.fault(&link.name(Folder::Deltas, self.head.epoch), "not a delta"))
    }

    pub(super) fn fault(&self, name: &str, problem: impl ToString) -> Error {
        fault(self.objects, name, problem)
    }
}

pub(super) fn fault(objects: &dyn Objects, name: &str, problem: impl ToString) -> Error {
    let place = format!("{}/{name}", objects.to_string().trim_end_matches('/'));
    Error::Store { place, problem: problem.to_string() }
}

/// One zstd frame, which says how long its content is.
pub(super) fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let len = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
    zstd::bulk::decompress(packed, u32::try_from(len).ok()? as usize).ok()
}
