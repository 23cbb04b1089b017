//! One generation, mapped, and the test of whether it is still the current one.

use core::ffi::CStr;
use core::sync::atomic::{AtomicI64, Ordering};

use whosit_login::SNAPSHOT_FILE;
use whosit_snapshot::format::HEADER_LEN;
use whosit_snapshot::{Snapshot, User};

use crate::file::{File, Mapping};
use crate::{libc, shadow};

const COUNTER: &CStr = c"/var/lib/whosit/counter";

pub(crate) struct Generation {
    /// Borrows from `file`, not for ever: `snapshot()` shortens the lifetime again.
    snapshot: Snapshot<'static>,
    file: Mapping,
    counter: Option<Mapping>,
    counted: Option<u64>,
    checked_in_second: AtomicI64,
    serves_shadow: bool,
}

impl Generation {
    pub(crate) fn open() -> Option<Self> {
        libc::undisturbed(|| {
            // The counter is read first, so that a swap between the two steps is noticed.
            let counter = File::open(COUNTER).and_then(|file| file.map(size_of::<u64>()));
            let counted = counter.as_ref().map(Mapping::count);
            let file = File::open(SNAPSHOT_FILE)?.map(HEADER_LEN)?;
            file.prefer_huge_pages();
            // SAFETY: the bytes are mapped until `file` is dropped, which is along with `snapshot`.
            let bytes = unsafe { &*core::ptr::from_ref(file.bytes()) };
            let snapshot = Snapshot::new(bytes).ok()?;
            let checked_in_second = AtomicI64::new(libc::this_second());
            let serves_shadow = shadow::is_served();
            Some(Self { snapshot, file, counter, counted, checked_in_second, serves_shadow })
        })
    }

    pub(crate) fn snapshot(&self) -> &Snapshot<'_> {
        &self.snapshot
    }

    #[inline]
    pub(crate) fn has_shadow_of(&self, user: &User<'_>) -> bool {
        self.serves_shadow && user.notes.has_shadow()
    }

    /// The writer makes the counter odd before it swaps generations and even afterwards. While it
    /// is odd, as after a writer's crash, or missing, only the file itself can tell. The file is
    /// also asked once a second, in case the whole folder was replaced, counter and all.
    #[inline]
    pub(crate) fn is_current(&self) -> bool {
        let count = self.counter.as_ref().map(Mapping::count);
        if count != self.counted {
            return false;
        }
        let second = libc::this_second();
        let settled = count.is_some_and(|count| count & 1 == 0);
        (settled && self.checked_in_second.load(Ordering::Relaxed) == second)
            || self.matches_disk(second)
    }

    /// The header holds the digest of the rest, so it tells generations apart.
    #[cold]
    fn matches_disk(&self, second: i64) -> bool {
        let header = libc::undisturbed(|| File::open(SNAPSHOT_FILE)?.header());
        let same = header.is_some_and(|header| self.file.bytes().starts_with(&header));
        if same {
            self.checked_in_second.store(second, Ordering::Relaxed);
        }
        same
    }
}
