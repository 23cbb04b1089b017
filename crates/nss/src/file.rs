//! Files, through the few system calls that the module makes.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicU64, Ordering, fence};

use whosit_snapshot::format::HEADER_LEN;

use crate::libc;

/// Of a longer line, only the start is looked at.
const LINE_LEN: usize = 512;
const HUGE_PAGE_LEN: usize = 2 << 20;

pub(crate) fn exists(path: &CStr) -> bool {
    // SAFETY: the path ends with a NUL.
    unsafe { libc::access(path.as_ptr(), libc::F_OK) == 0 }
}

pub(crate) struct File(c_int);

impl File {
    /// Without `O_NONBLOCK`, a FIFO in the file's place would hang the host.
    pub(crate) fn open(path: &CStr) -> Option<Self> {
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

    #[allow(dead_code, reason = "the PAM module shares this file")]
    pub(crate) fn descriptor(&self) -> c_int {
        self.0
    }

    pub(crate) fn header(&self) -> Option<[u8; HEADER_LEN]> {
        let mut header = [0; HEADER_LEN];
        (self.read_at(0, &mut header)?.len() == HEADER_LEN).then_some(header)
    }

    /// For a file that others rewrite in place, which a mapping would not survive. `None` if it
    /// cannot be read to its end.
    pub(crate) fn each_line(&self, mut take: impl FnMut(&[u8])) -> Option<()> {
        let end = libc::lseek(self.0, 0, libc::SEEK_END);
        let (mut block, mut line, mut offset, mut len) = ([0; 2048], [0; LINE_LEN], 0, 0);
        while offset < end {
            let read = self.read_at(offset, &mut block).filter(|read| !read.is_empty())?;
            offset += read.len() as i64;
            for &byte in read {
                if byte == b'\n' {
                    take(line.get(..core::mem::take(&mut len))?);
                } else if let Some(place) = line.get_mut(len) {
                    (*place, len) = (byte, len + 1);
                }
            }
        }
        take(line.get(..len)?);
        (end >= 0).then_some(())
    }

    fn read_at<'a>(&self, offset: i64, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: the buffer is as long as stated.
        let read = unsafe { libc::pread(self.0, buffer.as_mut_ptr().cast(), buffer.len(), offset) };
        buffer.get(..usize::try_from(read).ok()?)
    }

    /// Maps the whole file. Touching a page beyond a file's end would raise SIGBUS, so a file
    /// shorter than `at_least` is refused.
    pub(crate) fn map(&self, at_least: usize) -> Option<Mapping> {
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

pub(crate) struct Mapping {
    start: *mut c_void,
    len: usize,
}

impl Mapping {
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: they are mapped until `self` is dropped, and whosit writes no such file in place.
        unsafe { core::slice::from_raw_parts(self.start.cast(), self.len) }
    }

    /// A file that has left the page cache, as after a reboot, otherwise comes back in small pages.
    /// Those cost each process more faults, and each lookup a walk of the page tables.
    pub(crate) fn prefer_huge_pages(&self) {
        if self.len >= HUGE_PAGE_LEN {
            // SAFETY: the range is ours, and the advice changes no byte of it. A kernel may refuse.
            unsafe { libc::madvise(self.start, self.len, libc::MADV_HUGEPAGE) };
        }
    }

    /// The number at the start of the counter file.
    #[inline]
    pub(crate) fn count(&self) -> u64 {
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
