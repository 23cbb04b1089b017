//! One generation, mapped, and the test of whether it is still the current one.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicI64, AtomicU64, Ordering, fence};

use whosit_snapshot::Snapshot;
use whosit_snapshot::format::HEADER_LEN;

use crate::libc;

const SNAPSHOT: &CStr = c"/var/lib/whosit/current/snapshot";
const COUNTER: &CStr = c"/var/lib/whosit/counter";

pub(crate) struct Generation {
    /// Borrows from `file`, not for ever: `snapshot()` shortens the lifetime again.
    snapshot: Snapshot<'static>,
    file: Mapping,
    counter: Option<Mapping>,
    counted: Option<u64>,
    checked_in_second: AtomicI64,
}

impl Generation {
    pub(crate) fn open() -> Option<Self> {
        libc::undisturbed(|| {
            // The counter is read first, so that a swap between the two steps is noticed.
            let counter = File::open(COUNTER).and_then(|file| file.map(size_of::<u64>()));
            let counted = counter.as_ref().map(Mapping::count);
            let file = File::open(SNAPSHOT)?.map(HEADER_LEN)?;
            // SAFETY: the bytes are mapped until `file` is dropped, which is along with `snapshot`.
            let bytes = unsafe { core::slice::from_raw_parts(file.start.cast(), file.len) };
            let snapshot = Snapshot::new(bytes).ok()?;
            let checked_in_second = AtomicI64::new(libc::this_second());
            Some(Self { snapshot, file, counter, counted, checked_in_second })
        })
    }

    pub(crate) fn snapshot(&self) -> &Snapshot<'_> {
        &self.snapshot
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
        let header = libc::undisturbed(|| File::open(SNAPSHOT)?.header());
        // SAFETY: the mapping is at least a header long, and bytes need no alignment.
        let same = header == Some(unsafe { self.file.start.cast::<[u8; HEADER_LEN]>().read() });
        if same {
            self.checked_in_second.store(second, Ordering::Relaxed);
        }
        same
    }
}

struct File(c_int);

impl File {
    /// Without `O_NONBLOCK`, a FIFO in the file's place would hang the host.
    fn open(path: &CStr) -> Option<Self> {
        let flags = libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_NOCTTY;
        loop {
            // SAFETY: the path ends with a NUL.
            match unsafe { libc::open(path.as_ptr(), flags) } {
                fd @ 0.. => return Some(Self(fd)),
                _ if libc::errno() == libc::EINTR => {}
                _ => return None,
            }
        }
    }

    fn header(&self) -> Option<[u8; HEADER_LEN]> {
        let mut header = [0; HEADER_LEN];
        // SAFETY: the buffer is as long as stated.
        let read = unsafe { libc::pread(self.0, header.as_mut_ptr().cast(), HEADER_LEN, 0) };
        (read == HEADER_LEN as isize).then_some(header)
    }

    /// Maps the whole file. Touching a page beyond a file's end would raise SIGBUS, so a file
    /// shorter than `at_least` is refused.
    fn map(&self, at_least: usize) -> Option<Mapping> {
        let len = usize::try_from(libc::lseek(self.0, 0, libc::SEEK_END)).ok()?;
        if len < at_least || len > u32::MAX as usize {
            return None;
        }
        // SAFETY: the kernel picks the address, so no existing memory is touched.
        let start = unsafe {
            libc::mmap(core::ptr::null_mut(), len, libc::PROT_READ, libc::MAP_SHARED, self.0, 0)
        };
        (start != libc::MAP_FAILED).then(|| Mapping { start, len })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { libc::close(self.0) };
    }
}

struct Mapping {
    start: *mut c_void,
    len: usize,
}

impl Mapping {
    /// The number at the start of the counter file.
    #[inline]
    fn count(&self) -> u64 {
        // SAFETY: a mapping starts on a page and is at least 8 bytes long. A relaxed load is the
        // one atomic access that is allowed on read-only memory.
        let count = unsafe { &*self.start.cast::<AtomicU64>() }.load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        u64::from_le(count)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and all that borrows from it is dropped with it.
        unsafe { libc::munmap(self.start, self.len) };
    }
}
