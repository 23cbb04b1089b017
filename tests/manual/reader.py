"""Someone who does what a page says, in order, and expects to see what it shows."""

import os
import re
import signal
from pathlib import Path

from harness import machine
from harness.commands import DONE, run
from harness.markdown import CHECKOUT, Page, session
from harness.polling import wait_for

STAND_INS = Path(__file__).with_name("bin")
# What differs from run to run: a time, an age, a duration.
VARYING = r"\d{4}-\d\d-\d\dT[\d:]{8}Z|\d+ seconds? ago|\d+\.\d+ s\b"
# The id of a held change or a store, or a digest. The reader goes on with the one that she saw.
ID = r"\b[0-9a-f]{16,32}\b"


class Machine:
    """The sandbox, or with `apart`, another machine with a config and a state folder of its own."""

    def __init__(self, folder, apart=False):
        self.folder = folder
        self.config = folder / "config" if apart else machine.CONFIG_FOLDER
        self._enter = []
        folder.mkdir()
        (folder / "examples").symlink_to(CHECKOUT / "examples")
        if apart:
            mounts = {self.config: machine.CONFIG_FOLDER, folder / "state": machine.STATE}
            for path in [*mounts, *mounts.values()]:
                path.mkdir(exist_ok=True)
            script = "".join(f"mount --bind {own} {usual}; " for own, usual in mounts.items())
            self._enter = ["unshare", "--mount", "sh", "-ec", f'{script}exec "$@"', "sh"]

    def run(self, script, stdin=""):
        """The status, and all that a terminal would show."""
        env = {"PATH": f"{STAND_INS}:{os.environ['PATH']}", "MACHINE": str(self.folder)}
        shell = ["bash", "-e", "-o", "pipefail", "-c", f"exec 2>&1\n{script}"]
        return run(*self._enter, *shell, env=env, cwd=self.folder, stdin=stdin)[:2]

    def shows(self, script, text):
        wait_for(lambda: text in self.run(script)[1], f"`{script}` to show {text!r}", pause=0.1)

    def close(self):
        for file in self.folder.glob("*.pid"):
            os.kill(pid := int(file.read_text()), signal.SIGKILL)
            wait_for(lambda pid=pid: not Path(f"/proc/{pid}").exists(), f"{file.stem} to end")


class Reader:
    """Runs `sh` and `console` blocks, and saves those that show a file."""

    def __init__(self, page, on):
        self.machine = on
        self._ids = {}
        self._left = [
            it for it in Page(page).blocks() if it.language in ("sh", "console") or it.path
        ]

    def follow(self, through=None, statuses=(DONE,)):
        """Does every step up to and with the next one that has this text, or else to the end."""
        while self._left or through:
            assert self._left, f"no step has {through!r}"
            block = self._left.pop(0)
            self._do(block, statuses)
            if through and through in block.text:
                return

    def skip(self, *texts):
        """Leaves out the next steps, which must have these texts."""
        for text in texts:
            assert text in self._left.pop(0).text

    def _do(self, block, statuses):
        if block.path:
            assert self.machine.run(f"cat >{block.path}", stdin=block.text) == (DONE, "")
            return
        steps = session(block) if block.language == "console" else [(block.text, None)]
        assert steps, f"{block} has no command"
        for command, shown in steps:
            typed = re.sub(ID, lambda it: self._ids.get(it[0], it[0]), command)
            status, said = self.machine.run(typed)
            assert status in statuses, f"{block}: {typed} gave {status}:\n{said}"
            if shown is not None:
                match = re.fullmatch(pattern_of(shown), said)
                assert match, f"{block}: for {typed} it shows:\n{shown}but whosit said:\n{said}"
                for example, real in zip(re.findall(ID, shown), match.groups(), strict=True):
                    assert self._ids.setdefault(example, real) == real, f"{block}: {example}"


def pattern_of(shown):
    """A line `...` stands for any number of lines."""
    pattern = ""
    for piece in re.split(rf"(?m)(^\.\.\.\n|{VARYING}|{ID})", shown):
        if piece == "...\n":
            pattern += r"(?:.*\n)*"
        elif re.fullmatch(VARYING, piece):
            pattern += f"(?:{VARYING})"
        else:
            pattern += f"({ID})" if re.fullmatch(ID, piece) else re.escape(piece)
    return pattern
