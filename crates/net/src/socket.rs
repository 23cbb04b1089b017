//! A TCP connection on which nothing waits for ever.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

/// Every wait that runs out gives [`io::ErrorKind::TimedOut`].
pub struct Socket {
    stream: TcpStream,
    silence: Duration,
    deadline: Instant,
    /// What the kernel was last told, so that it is not told again for every read.
    timeout: Duration,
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
        Ok(Self {
            stream,
            silence: patience,
            deadline: Instant::now() + patience,
            timeout: Duration::ZERO,
        })
    }

    /// From now on the peer may be silent for `silence` at a time, and until `deadline`.
    pub fn limit(&mut self, silence: Duration, deadline: Instant) {
        (self.silence, self.deadline) = (silence, deadline);
    }

    fn timed<T>(&mut self, mut call: impl FnMut(&mut TcpStream) -> io::Result<T>) -> io::Result<T> {
        loop {
            let timeout = self.silence.min(self.deadline.saturating_duration_since(Instant::now()));
            if timeout.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            if timeout != std::mem::replace(&mut self.timeout, timeout) {
                self.stream.set_read_timeout(Some(timeout))?;
                self.stream.set_write_timeout(Some(timeout))?;
            }
            match call(&mut self.stream) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock && timeout == self.silence =>
                {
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
        self.timed(|stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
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
