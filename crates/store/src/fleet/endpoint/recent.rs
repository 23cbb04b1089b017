//! The snapshots and deltas that were last asked for. They never change, so each is fetched once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use whosit_directory::printable;
use whosit_net::objects::Objects;

use super::mirror::Tagged;
use crate::fleet::fetch::MAX_DELTAS;
use crate::fleet::head::{Folder, Head};
use crate::step::Step;

/// Beyond twice the largest object, which is room for a snapshot and the deltas after it.
const SPARE_BYTES: usize = 16 << 20;

/// No follower asks for more than [`MAX_DELTAS`] deltas, and a shadow file may lie beside each.
const MAX_OBJECTS: usize = 2 * MAX_DELTAS as usize + MAX_SNAPSHOTS;

/// The head's, and the one before for those who have just read the head before.
const MAX_SNAPSHOTS: usize = 2;

/// How many different objects may be on their way at once.
const MAX_FETCHES: usize = 64;

pub(super) struct Recent {
    objects: Arc<dyn Objects>,
    /// The one that was last used is last.
    entries: Mutex<Vec<(String, Slot)>>,
    /// The log hears only of the first failure in a row.
    is_failing: AtomicBool,
}

/// Empty while the object is on its way.
type Slot = watch::Sender<Option<Fetched>>;

pub(super) type Fetched = Result<Option<Tagged>, Unavailable>;

#[derive(Clone, Copy)]
pub(super) struct Unavailable;

impl Recent {
    pub(super) fn new(objects: Arc<dyn Objects>) -> Self {
        Self { objects, entries: Mutex::default(), is_failing: AtomicBool::new(false) }
    }

    pub(super) async fn get(self: &Arc<Self>, name: &str) -> Fetched {
        let (slot, is_new) = self.slot(name)?;
        let mut filled = slot.subscribe();
        if is_new {
            // It goes on if this client leaves, as others may be waiting.
            let (recent, name) = (self.clone(), name.to_owned());
            std::thread::spawn(move || recent.fetch(&name, &slot));
        }
        let fetched = filled.wait_for(Option::is_some).await.map_err(|_| Unavailable)?;
        fetched.clone().unwrap_or(Err(Unavailable))
    }

    pub(super) fn keep(&self, name: &str, bytes: Vec<u8>) {
        if let Ok((slot, _)) = self.slot(name) {
            self.fill(&slot, Ok(Some(Tagged::new(bytes))));
        }
    }

    /// Fetches the head's whole snapshot, and the deltas from there on.
    pub(super) fn warm(&self, head: &Head) {
        let get = |name: String| {
            let (slot, is_new) = self.slot(&name).ok()?;
            if is_new {
                self.fetch(&name, &slot);
            }
            slot.borrow().clone()?.ok()?
        };
        let mut link = head.step.clone();
        for _ in 0..MAX_DELTAS {
            let Some(this) = link.filter(|it| it.number > head.full.number) else { break };
            let delta = get(this.name(Folder::Deltas, head.epoch));
            link = delta.and_then(|it| Step::parse(it.bytes.to_vec())?.header.previous);
        }
        head.names_in(Folder::Shadows).into_iter().for_each(|name| _ = get(name));
        get(head.full.name(Folder::Snapshots, head.epoch));
    }

    /// Also says whether it is new. The caller must then fill it.
    fn slot(&self, name: &str) -> Result<(Slot, bool), Unavailable> {
        let mut entries = self.entries();
        let at = entries.iter().position(|(known, _)| known == name);
        let fetches = || entries.iter().filter(|(_, slot)| slot.borrow().is_none()).count();
        if at.is_none() && fetches() >= MAX_FETCHES {
            return Err(Unavailable);
        }
        let entry = at.map_or_else(|| (name.to_owned(), Slot::default()), |at| entries.remove(at));
        let slot = entry.1.clone();
        entries.push(entry);
        Ok((slot, at.is_none()))
    }

    fn fetch(&self, name: &str, slot: &Slot) {
        let object = self.objects.get(name, u32::MAX.into());
        if let (false, Err(error)) = (self.is_failing.swap(object.is_err(), Relaxed), &object) {
            tracing::warn!("cannot fetch for followers: {}", printable(&error.to_string()));
        }
        let object = object.map_err(|_| Unavailable);
        self.fill(slot, object.map(|object| object.map(|it| Tagged::new(it.bytes))));
    }

    /// Those who wait get whatever came, and check it themselves. Only a whole object is kept.
    fn fill(&self, slot: &Slot, fetched: Fetched) {
        let mut entries = self.entries();
        slot.send_replace(Some(fetched));
        entries.retain(|(name, slot)| match &*slot.borrow() {
            Some(Ok(Some(object))) => is_named_for(name, object),
            fetched => fetched.is_none(),
        });
        let is_snapshot = |(name, _): &(String, Slot)| Folder::Snapshots.parse(name).is_some();
        let mut surplus =
            entries.iter().filter(|it| is_snapshot(it)).count().saturating_sub(MAX_SNAPSHOTS);
        entries.retain(|entry| {
            let goes = surplus > 0 && is_snapshot(entry);
            surplus -= usize::from(goes);
            !goes
        });
        let len = |(_, slot): &(String, Slot)| match &*slot.borrow() {
            Some(Ok(Some(object))) => object.bytes.len(),
            _ => 0,
        };
        let room = SPARE_BYTES + 2 * entries.iter().map(len).max().unwrap_or(0);
        while entries.len() > MAX_OBJECTS || entries.iter().map(len).sum::<usize>() > room {
            entries.remove(0);
        }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<(String, Slot)>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A name ends with the start of the object's hash, and a tag begins with it.
fn is_named_for(name: &str, object: &Tagged) -> bool {
    let hash = name.rsplit('-').next().unwrap_or(name);
    object.etag.as_bytes()[1..].starts_with(hash.as_bytes())
}

#[cfg(test)]
mod tests {
    use whosit_net::objects::Settings;

    use super::*;
    use crate::fleet::head::Link;

    fn recent() -> (tempfile::TempDir, Recent) {
        let dir = tempfile::tempdir().unwrap();
        let store = Settings { url: dir.path().display().to_string(), ..Settings::default() };
        (dir, Recent::new(store.open().unwrap()))
    }

    fn keep(recent: &Recent, number: u64, len: usize) -> String {
        let bytes = vec![0; len];
        let name = Link::to(&bytes, number).name(Folder::Deltas, 1);
        recent.keep(&name, bytes);
        name
    }

    #[test]
    fn all_who_ask_meanwhile_share_one_fetch() {
        let (_dir, recent) = recent();
        let name = Link::to(b"delta", 1).name(Folder::Deltas, 1);
        recent.objects.put(&name, b"delta").unwrap();
        let [(first, is_first_new), (second, is_second_new)] =
            [(); 2].map(|()| recent.slot(&name).ok().unwrap());
        assert!(is_first_new && !is_second_new);
        recent.fetch(&name, &first);
        assert!(matches!(&*second.borrow(), Some(Ok(Some(object))) if object.bytes == "delta"));
    }

    #[test]
    fn snapshots_that_were_superseded_do_not_pile_up() {
        let (_dir, recent) = recent();
        let names = [1, 2, 3, 4].map(|it| Link::to(b"x", it).name(Folder::Snapshots, 1));
        names.iter().for_each(|name| recent.keep(name, b"x".into()));
        assert!(recent.entries().iter().map(|(name, _)| name).eq(&names[2..]));
    }

    #[test]
    fn what_was_not_asked_for_longest_makes_room() {
        let (_dir, recent) = recent();
        let wanted = keep(&recent, 0, 1);
        for number in 1..=300 {
            keep(&recent, number, 1);
            assert!(!recent.slot(&wanted).ok().unwrap().1);
        }
        assert_eq!(recent.entries().len(), MAX_OBJECTS);
        let large = Vec::from_iter((301..306).map(|it| keep(&recent, it, SPARE_BYTES / 2)));
        assert!(recent.entries().iter().map(|(name, _)| name).eq(&large[1..]));
    }
}
