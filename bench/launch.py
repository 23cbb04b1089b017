"""What a run does on the host: build whosit, start a sandbox for each part, and report."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from . import docs, machine, options, summary
from .errors import COULD_NOT_RUN, MISSED, WRONG, SetupFailed, say
from .results import Result

CHECKOUT = Path(__file__).parent.parent
SANDBOX = CHECKOUT / "tests/labs/sandbox.sh"


def main() -> int:
    arguments = sys.argv[1:]
    chosen = options.parse(arguments)
    # So that the work folder is removed on SIGTERM too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if os.geteuid() != 0:
            raise SetupFailed("needs root; try `sudo WHOSIT_BIN=target/release/whosit bench/run`")
        os.environ["WHOSIT_BIN"] = str(_binary())
        # Tried alone first, because its failures could pass for the benchmark's own statuses.
        subprocess.run([SANDBOX, "true"], check=True)
        return _run(chosen, arguments)
    except (SetupFailed, OSError, subprocess.CalledProcessError) as error:
        say(str(error))
    except KeyboardInterrupt:
        say("interrupted")
    return COULD_NOT_RUN


def _binary() -> Path:
    if named := os.environ.get("WHOSIT_BIN"):
        if not Path(named).is_file():
            raise SetupFailed(f"WHOSIT_BIN names `{named}`, which is not a file")
        return Path(named).resolve()
    subprocess.run([CHECKOUT / "scripts/build"], check=True)
    return CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/whosit"


def _run(chosen: options.Options, arguments: list[str]) -> int:
    cache = Path(os.environ["WHOSIT_CACHE"], "bench")
    kept = cache / f"results-{chosen.users}"
    kept.mkdir(parents=True, exist_ok=True)
    if (file_system := machine.file_system(cache)) in ("overlay", "tmpfs"):
        say(f"warning: {file_system} flatters the ratios; point WHOSIT_CACHE at a disk")
    setting = {
        "Command": f"`{shlex.join(['bench/run', *arguments])}` on {date.today()},"
        f" at a load of {os.getloadavg()[0]:.1f}",
        "Hardware": f"{machine.hardware()}; /etc and /var on {file_system}",
    }

    results, statuses = {}, set()
    for part in chosen.rounds:
        say(part)
        started = time.monotonic()
        status, result = _measure(part, cache, arguments)
        say(f"{part} {'failed after' if status else 'took'} {time.monotonic() - started:.0f} s")
        statuses.add(status)
        # A failure takes the place of an earlier run's figures, which could pass for this one's.
        (kept / f"{part}.json").unlink(missing_ok=True)
        if result:
            results[part] = result._replace(setting=setting | result.setting)
            results[part].save(kept / f"{part}.json")
            print(f"### {part}\n\n{result.tables}", flush=True)
        if chosen.writes_docs:
            files = {name: kept / f"{name}.json" for name in options.ROUNDS}
            last = {name: Result.load(file) for name, file in files.items() if file.exists()}
            docs.write(CHECKOUT / "docs", last)

    print(f"### Targets\n\n{summary.targets(results, list(chosen.rounds))}")
    print(summary.setting(results), end="")
    if not all(target.met() for result in results.values() for target in result.targets):
        statuses.add(MISSED)
    return next((status for status in (WRONG, COULD_NOT_RUN, MISSED) if status in statuses), 0)


def _measure(part: str, cache: Path, arguments: list[str]) -> tuple[int, Result | None]:
    """Whatever a part leaves running, mounted or changed ends with its sandbox."""
    sandbox = [str(SANDBOX), "--bind", f"{cache}:/bench"]
    if part == "gateway":
        lab = subprocess.run(CHECKOUT / "tests/gateway/prepare.sh", stdout=subprocess.PIPE)
        if lab.returncode:
            return COULD_NOT_RUN, None
        sandbox += [word for it in lab.stdout.decode().splitlines() for word in ("--ro-bind", it)]
    # Removed from out here, where the sandbox's mounts inside it cannot be seen.
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as work:
        command = ["python3", "-m", "bench.measure", part, f"/bench/{Path(work).name}"]
        if status := subprocess.run([*sandbox, *command, *arguments], check=False).returncode:
            return (WRONG if status == WRONG else COULD_NOT_RUN), None
        return 0, Result.load(Path(work, "result.json"))


if __name__ == "__main__":
    sys.exit(main())
