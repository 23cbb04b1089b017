"""What a part of a run leaves behind."""

import json
from pathlib import Path
from typing import NamedTuple

from .markdown import figure


class Target(NamedTuple):
    name: str
    # By what was measured. An only reading needs no name.
    readings: dict[str, float]
    limit: float
    unit: str

    def worst(self) -> float:
        return max(self.readings.values())

    def show(self, reading: float) -> str:
        """A count is whole, and a reading that would round to the limit has more digits."""
        if not self.unit:
            return f"{reading:g}"
        return figure(reading, 5 if figure(reading) == figure(self.limit) else 3)

    def met(self) -> bool:
        return self.worst() <= self.limit


class Result(NamedTuple):
    setting: dict[str, str]
    # As Markdown.
    tables: str
    targets: list[Target]

    @classmethod
    def load(cls, file: Path) -> "Result":
        setting, tables, targets = json.loads(file.read_text())
        return cls(setting, tables, [Target(*target) for target in targets])

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(self, indent=1))
