"""One part of a run, inside its sandbox: `python3 -m bench.measure PART WORK [OPTION...]`."""

import gc
import sys
import traceback
from pathlib import Path

from . import machine, options, parts, peers
from .errors import COULD_NOT_RUN, WRONG, SetupFailed, WhositFailed, say
from .results import Result


def main() -> int:
    part, work, *arguments = sys.argv[1:]
    # A collection walks millions of objects, and could do so while a clock runs.
    gc.disable()
    try:
        _measure(part, Path(work), options.parse(arguments))
        return 0
    except WhositFailed as error:
        say(f"whosit failed: {error}")
        return WRONG
    except SetupFailed as error:
        say(str(error))
    except Exception:
        # Python's own exit status would read as a wrong answer.
        traceback.print_exc()
    return COULD_NOT_RUN


def _measure(part: str, work: Path, chosen: options.Options) -> None:
    peers.compile_programs()
    stage = parts.Stage(work, chosen, chosen.rounds[part])
    tables, targets = parts.PARTS[part](stage)
    setting = {
        "Directory": stage.description,
        "System": machine.system(),
        "Versions": machine.versions(),
    }
    Result(setting, tables, targets).save(work / "result.json")


if __name__ == "__main__":
    sys.exit(main())
