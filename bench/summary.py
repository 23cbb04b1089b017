"""The targets and the setting of several parts together, as Markdown."""

from collections import defaultdict

from .markdown import table
from .results import Result, Target


def targets(results: dict[str, Result], expected: list[str]) -> str:
    rows = [
        [it.name, _readings(it), f"{it.limit:.3g} {it.unit}".strip(), _verdict(it)]
        for result in results.values()
        for it in result.targets
    ]
    text = table(["Target", "Measured", "At most", "Result"], rows, align="---")
    if absent := [f"`{part}`" for part in expected if part not in results]:
        text += f"\n**Not measured:** {', '.join(absent)}.\n"
    return text


def setting(results: dict[str, Result]) -> str:
    """Where the parts come from different runs, each fact names its parts."""
    facts: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for part, result in results.items():
        for name, value in result.setting.items():
            if value:
                facts[name][value].append(part)
    return "".join(
        f"- {name}{' for ' + ', '.join(parts) if len(values) > 1 else ''}: {value}\n"
        for name, values in facts.items()
        for value, parts in values.items()
    )


def _readings(target: Target) -> str:
    def reading(name: str, value: float) -> str:
        text = target.show(value)
        return f"{name} {f'**{text}**' if value > target.limit else text}".strip()

    return ", ".join(reading(name, value) for name, value in target.readings.items())


def _verdict(target: Target) -> str:
    return "met" if target.met() else "**missed**"
