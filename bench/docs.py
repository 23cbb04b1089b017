"""Puts results in the manual, between each `<!-- bench: NAME -->` and the next `<!-- end -->`."""

import re
from pathlib import Path

from . import chart, summary
from .errors import SetupFailed
from .options import ROUNDS
from .results import Result


def write(folder: Path, results: dict[str, Result]) -> None:
    overview = {
        "targets": summary.targets(results, list(ROUNDS)),
        "setting": summary.setting(results),
    }
    tables = {
        part: results[part].tables if part in results else "Not measured.\n" for part in ROUNDS
    }
    _fill(folder / "performance.md", overview)
    _fill(folder / "benchmark.md", tables)
    targets = [target for result in results.values() for target in result.targets]
    (folder / "performance.svg").write_text(chart.draw(targets))


def _fill(page: Path, blocks: dict[str, str]) -> None:
    text = page.read_text()
    for name, block in blocks.items():
        place = re.search(f"<!-- bench: {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not place:
            raise SetupFailed(f"{page} has no `<!-- bench: {name} -->` with its `<!-- end -->`")
        text = f"{text[: place.start(1)]}\n{block}\n{text[place.end(1) :]}"
    page.write_text(text)
