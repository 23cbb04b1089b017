//! The system calls that the helper makes.

use core::arch::asm;
use core::ffi::CStr;

use whosit_login::Stat;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Errno(usize);

#[derive(Clone, Copy)]
pub(crate) struct Fd(usize);

pub(crate) const STDOUT: Fd = Fd(1);
pub(crate) const STDERR: Fd = Fd(2);

impl Errno {
    pub(crate) const NOT_FOUND: Self = Self(2);
    pub(crate) const DENIED: Self = Self(13);
    const EXISTS: Self = Self(17);
    pub(crate) const IS_FOLDER: Self = Self(21);
    const NOT_A_FILE: Self = Self(22);
    const TOO_LARGE: Self = Self(27);

    pub(crate) fn text(self) -> &'static [u8] {
        match self.0 {
            1 | 13 => b"permission denied",
            2 => b"no such file",
            5 => b"input/output error",
            8 => b"it is not a program for this machine",
            11 | 12 => b"out of memory or processes",
            20 | 40 => b"its path leads nowhere",
            21 => b"it is a folder",
            27 => b"it is too large",
            28 | 122 => b"no space left",
            30 => b"read-only file system",
            _ => b"the system refused",
        }
    }
}

/// The whole file, which must leave room in `buffer`.
pub(crate) fn read_file<'a>(path: &CStr, buffer: &'a mut [u8]) -> Result<&'a [u8], Errno> {
    let room = buffer.len();
    let content = fill(open_to_read(path)?, buffer)?;
    if content.len() < room { Ok(content) } else { Err(Errno::TOO_LARGE) }
}

/// A regular file, for as long as the process lasts. If it is cut short meanwhile, SIGBUS ends that.
pub(crate) fn map(path: &CStr, max_len: usize) -> Result<(&'static [u8], Stat), Errno> {
    let file = open_to_read(path)?;
    let stat = stat(file)?;
    // SAFETY: it touches no memory.
    match unsafe { call(number::LSEEK, [file.0, 0, SEEK_END]) }? {
        _ if !stat.is_file() => Err(Errno::NOT_A_FILE),
        0 => Ok((&[], stat)),
        len if len > max_len => Err(Errno::TOO_LARGE),
        // SAFETY: the kernel picks the address, and the mapping is never undone.
        len => unsafe {
            let start = call_with_five(number::MMAP, [0, len, PROT_READ, MAP_PRIVATE, file.0])?;
            Ok((core::slice::from_raw_parts(start as *const u8, len), stat))
        },
    }
}

pub(crate) fn stat(file: Fd) -> Result<Stat, Errno> {
    let mut stat = Stat::default();
    // SAFETY: there is room for what the kernel writes.
    unsafe { call(Stat::CALL, [file.0, &raw mut stat as usize, 0]) }.map(|_| stat)
}

pub(crate) fn is_link(path: &CStr) -> bool {
    let mut target = 0_u8;
    let arguments = [AT_FDCWD, path.as_ptr() as usize, &raw mut target as usize, 1];
    // SAFETY: the path ends with a NUL, and there is room for the one byte.
    unsafe { call_with_four(number::READLINKAT, arguments) }.is_ok()
}

/// In seconds since 1970.
pub(crate) fn now() -> Result<u64, Errno> {
    let mut time = [0_u64; 2];
    // SAFETY: the kernel writes seconds and nanoseconds.
    unsafe { call(number::CLOCK_GETTIME, [CLOCK_REALTIME, &raw mut time as usize, 0]) }?;
    Ok(time[0])
}

/// It is empty if the kernel does not tell.
pub(crate) fn host_name(names: &mut [[u8; 65]; 6]) -> &[u8] {
    // SAFETY: the kernel writes six names of that length.
    _ = unsafe { call(number::UNAME, [names.as_mut_ptr() as usize, 0, 0]) };
    names[1].split(|&byte| byte == 0).next().unwrap_or_default()
}

pub(crate) fn open_to_read(path: &CStr) -> Result<Fd, Errno> {
    open(path, O_NONBLOCK)
}

/// Reads until the buffer is full or the file ends.
pub(crate) fn fill(file: Fd, buffer: &mut [u8]) -> Result<&[u8], Errno> {
    let mut filled = 0;
    while let Some(rest @ [_, ..]) = buffer.get_mut(filled..) {
        // SAFETY: the buffer is as long as stated.
        match unsafe { call(number::READ, [file.0, rest.as_mut_ptr() as usize, rest.len()]) }? {
            0 => break,
            read => filled += read,
        }
    }
    buffer.get(..filled).ok_or(Errno::TOO_LARGE)
}

pub(crate) fn exists(path: &CStr) -> bool {
    // SAFETY: the path ends with a NUL.
    unsafe { call(number::FACCESSAT, [AT_FDCWD, path.as_ptr() as usize, 0]) }.is_ok()
}

/// If it is there.
pub(crate) fn remove(path: &CStr) {
    // SAFETY: the path ends with a NUL.
    _ = unsafe { call(number::UNLINKAT, [AT_FDCWD, path.as_ptr() as usize, 0]) };
}

pub(crate) fn rename(from: &CStr, to: &CStr) -> Result<(), Errno> {
    let arguments = [AT_FDCWD, from.as_ptr() as usize, AT_FDCWD, to.as_ptr() as usize];
    // SAFETY: both paths end with a NUL.
    unsafe { call_with_four(number::RENAMEAT, arguments) }.map(drop)
}

/// Connects to a Unix socket, for as long as `talk` takes.
pub(crate) fn with_connection<T>(
    path: &CStr,
    talk: impl FnOnce(Fd) -> Result<T, Errno>,
) -> Result<T, Errno> {
    connect(path, SOCK_STREAM, talk)
}

/// Hands one message to syslog, if it has room at once.
pub(crate) fn log(message: &[u8]) {
    _ = connect(c"/dev/log", SOCK_DGRAM | O_NONBLOCK, |socket| write_all(socket, message));
}

fn connect<T>(
    path: &CStr,
    kind: usize,
    talk: impl FnOnce(Fd) -> Result<T, Errno>,
) -> Result<T, Errno> {
    #[repr(C)]
    struct Address(u16, [u8; 108]);
    let mut address = Address(AF_UNIX, [0; 108]);
    address.1.iter_mut().zip(path.to_bytes()).for_each(|(to, from)| *to = *from);
    // SAFETY: it touches no memory.
    let socket = unsafe { call(number::SOCKET, [AF_UNIX.into(), kind, 0]) }?;
    let arguments = [socket, &raw const address as usize, size_of::<Address>()];
    // SAFETY: the address is as long as stated.
    let result = unsafe { call(number::CONNECT, arguments) }.and_then(|_| talk(Fd(socket)));
    // SAFETY: it touches no memory.
    _ = unsafe { call(number::CLOSE, [socket, 0, 0]) };
    result
}

pub(crate) fn sleep(milliseconds: usize) {
    let time = [milliseconds / 1000, milliseconds % 1000 * 1_000_000];
    // SAFETY: the kernel reads seconds and nanoseconds, and is given nowhere to write.
    _ = unsafe { call(number::NANOSLEEP, [time.as_ptr() as usize, 0, 0]) };
}

/// A new file that all can read, whatever the umask is. One that was there is unlinked, and not
/// written to: it may still be mounted somewhere.
pub(crate) fn create(path: &CStr) -> Result<Fd, Errno> {
    remove(path);
    let file = open(path, O_WRONLY | O_CREAT | O_EXCL)?;
    set_mode(file, 0o444).map(|()| file)
}

/// One that all can read, whatever the umask is. It may be there already.
pub(crate) fn make_folder(path: &CStr) -> Result<(), Errno> {
    // SAFETY: the path ends with a NUL.
    match unsafe { call(number::MKDIRAT, [AT_FDCWD, path.as_ptr() as usize, 0o700]) } {
        Ok(_) | Err(Errno::EXISTS) => set_mode(open_to_read(path)?, 0o755),
        Err(error) => Err(error),
    }
}

pub(crate) fn set_mode(file: Fd, mode: usize) -> Result<(), Errno> {
    // SAFETY: it touches no memory.
    unsafe { call(number::FCHMOD, [file.0, mode, 0]) }.map(drop)
}

/// A folder's next records, as the kernel lays them out. At its end there are none.
pub(crate) fn list(folder: Fd, buffer: &mut [u8]) -> Result<&[u8], Errno> {
    let arguments = [folder.0, buffer.as_mut_ptr() as usize, buffer.len()];
    // SAFETY: the buffer is as long as stated.
    let len = unsafe { call(number::GETDENTS64, arguments) }?;
    buffer.get(..len).ok_or(Errno::TOO_LARGE)
}

pub(crate) fn write_all(file: Fd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        // SAFETY: the buffer is as long as stated.
        let written =
            unsafe { call(number::WRITE, [file.0, bytes.as_ptr() as usize, bytes.len()]) };
        bytes = bytes.get(written?..).unwrap_or_default();
    }
    Ok(())
}

/// Runs a program with no arguments and no environment, and says whether it succeeded. If it cannot
/// be started, `on_error` is called in the child.
pub(crate) fn run(program: &CStr, on_error: impl FnOnce(Errno)) -> Result<bool, Errno> {
    // SAFETY: with these flags it is a `fork`, and there is no other thread.
    let child = unsafe { call(number::CLONE, [SIGCHLD, 0, 0]) }?;
    if child == 0 {
        let (arguments, environment) = ([program.as_ptr() as usize, 0], [0_usize]);
        let lists = (arguments.as_ptr() as usize, environment.as_ptr() as usize);
        // SAFETY: the path ends with a NUL, and each list with a null pointer.
        let result = unsafe { call(number::EXECVE, [program.as_ptr() as usize, lists.0, lists.1]) };
        _ = result.map_err(on_error);
        exit(127);
    }
    let mut status = -1_i32;
    // SAFETY: the kernel writes one int.
    unsafe { call(number::WAIT4, [child, &raw mut status as usize, 0]) }?;
    Ok(status == 0)
}

pub(crate) fn exit(status: u8) -> ! {
    loop {
        // SAFETY: it touches no memory.
        _ = unsafe { call(number::EXIT_GROUP, [status.into(), 0, 0]) };
    }
}

fn open(path: &CStr, flags: usize) -> Result<Fd, Errno> {
    // SAFETY: the path ends with a NUL.
    unsafe { call(number::OPENAT, [AT_FDCWD, path.as_ptr() as usize, flags | O_CLOEXEC]) }.map(Fd)
}

/// # Safety
/// The arguments must be valid for that call, with 0 for a fourth and a fifth.
unsafe fn call(number: usize, [a, b, c]: [usize; 3]) -> Result<usize, Errno> {
    // SAFETY: the caller's promise.
    unsafe { call_with_four(number, [a, b, c, 0]) }
}

/// # Safety
/// The arguments must be valid for that call, with 0 for a fifth.
unsafe fn call_with_four(number: usize, [a, b, c, d]: [usize; 4]) -> Result<usize, Errno> {
    // SAFETY: the caller's promise.
    unsafe { call_with_five(number, [a, b, c, d, 0]) }
}

/// The sixth argument is 0. No signal has a handler, so no call is interrupted.
///
/// # Safety
/// The arguments must be valid for that call.
unsafe fn call_with_five(number: usize, [a, b, c, d, e]: [usize; 5]) -> Result<usize, Errno> {
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise. The kernel changes only the registers that are named.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") 0_usize,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") a => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") 0_usize,
            options(nostack),
        );
    }
    usize::try_from(result).map_err(|_| Errno(result.unsigned_abs()))
}

const AT_FDCWD: usize = -100_isize as usize;
const O_WRONLY: usize = 0o1;
const O_CREAT: usize = 0o100;
const O_EXCL: usize = 0o200;
const O_NONBLOCK: usize = 0o4000;
const O_CLOEXEC: usize = 0o2000000;
const SEEK_END: usize = 2;
const PROT_READ: usize = 1;
const MAP_PRIVATE: usize = 2;
const CLOCK_REALTIME: usize = 0;
const AF_UNIX: u16 = 1;
const SOCK_STREAM: usize = 1;
const SOCK_DGRAM: usize = 2;
const SIGCHLD: usize = 17;

mod number {
    const fn by_architecture(x86_64: usize, aarch64: usize) -> usize {
        if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
    }

    pub(super) const READ: usize = by_architecture(0, 63);
    pub(super) const WRITE: usize = by_architecture(1, 64);
    pub(super) const CLOSE: usize = by_architecture(3, 57);
    pub(super) const LSEEK: usize = by_architecture(8, 62);
    pub(super) const MMAP: usize = by_architecture(9, 222);
    pub(super) const UNAME: usize = by_architecture(63, 160);
    pub(super) const CLOCK_GETTIME: usize = by_architecture(228, 113);
    pub(super) const READLINKAT: usize = by_architecture(267, 78);
    pub(super) const NANOSLEEP: usize = by_architecture(35, 101);
    pub(super) const SOCKET: usize = by_architecture(41, 198);
    pub(super) const CONNECT: usize = by_architecture(42, 203);
    pub(super) const CLONE: usize = by_architecture(56, 220);
    pub(super) const EXECVE: usize = by_architecture(59, 221);
    pub(super) const WAIT4: usize = by_architecture(61, 260);
    pub(super) const FCHMOD: usize = by_architecture(91, 52);
    pub(super) const EXIT_GROUP: usize = by_architecture(231, 94);
    pub(super) const OPENAT: usize = by_architecture(257, 56);
    pub(super) const GETDENTS64: usize = by_architecture(217, 61);
    pub(super) const MKDIRAT: usize = by_architecture(258, 34);
    pub(super) const UNLINKAT: usize = by_architecture(263, 35);
    pub(super) const RENAMEAT: usize = by_architecture(264, 38);
    pub(super) const FACCESSAT: usize = by_architecture(269, 48);
}
