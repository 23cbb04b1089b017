//! A TCP connection on which nothing waits for ever.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::locked;

/// Every wait that runs out gives [`io::ErrorKind::TimedOut`].
pub struct Socket {
    stream: TcpStream,
    timer: Timer,
    /// What the kernel was last told, so that it is not told again for every read.
    timeout: Duration,
    /// How many reads since the last write have emptied the kernel's buffer.
    trickles: u32,
    is_drained: bool,
}

/// A server that sends each entry by itself pays for waking us each time. Letting an answer that
/// trickles in gather for a moment makes a whole read about a sixth faster.
const GATHERING: Duration = Duration::from_micros(300);
const TRICKLES_BEFORE_GATHERING: u32 = 4;

/// Sets a socket's time-outs, also when it lies beneath layers of encryption.
#[derive(Clone)]
pub struct Timer(Arc<Mutex<Limits>>);

struct Limits {
    silence: Duration,
    deadline: Instant,
    next_silence: Option<Duration>,
}

impl Timer {
    /// From now on the peer may be silent for `silence` at a time, and until `deadline`.
    pub fn limit(&self, silence: Duration, deadline: Instant) {
        *locked(&self.0) = Limits { silence, deadline, next_silence: None };
    }

    /// Another limit on silence, for the next wait alone: what has begun to arrive is not cut off.
    pub fn limit_next(&self, silence: Option<Duration>) {
        locked(&self.0).next_silence = silence;
    }
}

impl Socket {
    /// Looks `host` up and tries each of its addresses, each step for up to `patience`. All that
    /// follows has `patience` in all, until [`Self::limit`] says otherwise.
    pub fn connect(host: &str, port: u16, patience: Duration) -> io::Result<Self> {
        let mut result = Err(io::Error::other("the name has no address"));
        for address in look_up(host, port, patience)? {
            result = result.or_else(|_| TcpStream::connect_timeout(&address, patience));
        }
        let stream = result?;
        stream.set_nodelay(true)?;
        let limits =
            Limits { silence: patience, deadline: Instant::now() + patience, next_silence: None };
        let timer = Timer(Arc::new(Mutex::new(limits)));
        Ok(Self { stream, timer, timeout: Duration::ZERO, trickles: 0, is_drained: false })
    }

    /// As [`Timer::limit`].
    pub fn limit(&mut self, silence: Duration, deadline: Instant) {
        self.timer.limit(silence, deadline);
    }

    pub fn timer(&self) -> Timer {
        self.timer.clone()
    }

    fn timed<T>(&mut self, mut call: impl FnMut(&mut TcpStream) -> io::Result<T>) -> io::Result<T> {
        let (silence, deadline) = {
            let mut limits = locked(&self.timer.0);
            (limits.next_silence.take().unwrap_or(limits.silence), limits.deadline)
        };
        loop {
            let timeout = silence.min(deadline.saturating_duration_since(Instant::now()));
            if timeout.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            if timeout != std::mem::replace(&mut self.timeout, timeout) {
                self.stream.set_read_timeout(Some(timeout))?;
                self.stream.set_write_timeout(Some(timeout))?;
            }
            match call(&mut self.stream) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && timeout == silence => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                // The kernel's timer may fire just short of the deadline.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_drained && self.trickles >= TRICKLES_BEFORE_GATHERING {
            std::thread::sleep(GATHERING);
        }
        let len = self.timed(|stream| stream.read(buffer))?;
        self.is_drained = len < buffer.len();
        self.trickles = self.trickles.saturating_add(self.is_drained.into());
        Ok(len)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.trickles = 0;
        self.timed(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn look_up(host: &str, port: u16, patience: Duration) -> io::Result<Vec<SocketAddr>> {
    let name = (host.to_owned(), port);
    crate::patience::within(patience, move || name.to_socket_addrs().map(Vec::from_iter))?
}
