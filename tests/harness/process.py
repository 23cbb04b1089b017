"""What the tests do with any program that keeps running."""

from harness.polling import wait_for


class Process:
    """A subclass starts `_process`, with both of its outputs going to the file `_log`."""

    _process = None

    @property
    def pid(self):
        return self._process.pid

    def log(self):
        return self._log.read_text(errors="replace")

    def wait_for(self, condition, what):
        """Like `harness.polling.wait_for`, but a failure shows the log."""
        try:
            return wait_for(condition, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.log()}") from None

    def signal(self, number):
        self._process.send_signal(number)

    def wait(self, seconds=60):
        """The exit status."""
        return self._process.wait(seconds)

    def stop(self):
        self._process.terminate()
        return self.wait()

    def kill(self):
        if self._process:
            self._process.kill()
            self.wait()
