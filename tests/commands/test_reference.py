"""The reference has every command, flag and key of whosit.toml, and no others.

Commands and flags are taken from `--help`. Keys are taken from the refusal of an unknown key.
"""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.commands import BINARY, output, run

DOCS = Path(__file__).parents[2] / "docs"
FLAG = r"(?<![\w-])--?[a-z][a-z-]*"
COMMON_FLAGS = {"--config", "--state", "-h", "--help", "-V", "--version"}
# Their keys are the names of maps, and the second's values are sources again.
BY_MAP = {"source.locations", "source.map"}


class Item(NamedTuple):
    """A line of the help: a subcommand, an argument or a flag."""

    section: str
    name: str
    text: str


def help_items(command):
    text = output(BINARY, *command.split(), "-h")
    for section, body in re.findall(r"(?m)^(\w[\w ]*):\n((?: .*\n)+)", text):
        for name, rest in re.findall(r"(?m)^ {2,6}(\S+(?: \S+)*)(.*\n(?: {7}.*\n)*)", body):
            yield Item(section, name, " ".join(rest.split()))


@pytest.fixture(scope="module")
def commands():
    """The help of each command that is not hidden, and of whosit itself under the empty name."""
    found, pending = {}, [""]
    while pending:
        command = pending.pop()
        found[command] = [it for it in help_items(command) if it.name != "help"]
        pending += [f"{command} {it.name}".strip() for it in found[command] if is_command(it)]
    return found


def is_command(item):
    return item.section == "Commands"


def flags_in(text):
    return set(re.findall(FLAG, text))


def flags_of(items):
    return flags_in(" ".join(it.name for it in items if not is_command(it)))


def tables_in(markdown):
    """Each table as its rows of cells, with the header first."""
    for table in re.findall(r"(?m)(?:^\|.*\n)+", markdown):
        header, _, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
        yield [[cell.strip() for cell in row] for row in [header, *rows]]


def rows_under(header, page):
    [rows] = (rows for top, *rows in tables_in((DOCS / page).read_text()) if top == header)
    return rows


def quoted(markdown):
    return re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", markdown))


def test_the_synopsis_has_each_command_with_its_flags(commands):
    listed = {}
    for names, rest in rows_under(["Command", "Takes"], "commands.md"):
        for name in quoted(names):
            listed.setdefault(name, set()).update(flags_in(rest))
    real = {name: flags_of(items) - COMMON_FLAGS for name, items in commands.items()}
    groups = {name for name, items in commands.items() if any(map(is_command, items))}
    assert listed == {name: flags for name, flags in real.items() if flags or name not in groups}


def test_the_text_names_no_other_command_or_flag(commands):
    page = (DOCS / "commands.md").read_text()
    headings = quoted("\n".join(re.findall(r"(?m)^## .*", page)))
    assert set(headings) - set(commands) == set()
    # Spans that start with a word are other programs' too, such as `ldapadd -c`.
    own = [it for it in quoted(page) if it.split()[0] in commands or it.startswith("-")]
    assert flags_in(" ".join(own)) - set().union(*map(flags_of, commands.values())) == set()


def test_everything_has_help_in_one_style(commands):
    texts = {
        f"{command} {it.name}": re.sub(r" ?\[(default|env|possible values):.*", "", it.text)
        for command, items in commands.items()
        for it in items
    }
    assert [name for name, text in texts.items() if not text or text.endswith(".")] == []


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The keys of each table, by its dotted name."""
    config = tmp_path_factory.mktemp("reference") / "whosit.toml"

    def refusal(headers):
        config.write_text("\n".join([*headers, "no_such_key = 0"]))
        return run(BINARY, "config", "check", config).stdout

    def explore(name, headers):
        said = refusal(headers)
        if "`[[" in said or "expected a sequence" in said:
            headers = [*headers[:-1], f"[[{name}]]"]
            said = refusal(headers)
        _, is_table, expected = said.partition("unknown field `no_such_key`, expected")
        if is_table:
            keys = re.findall(r"`(\w+)`", expected)
            yield name, set(keys)
            for inner in {f"{name}.{key}".lstrip(".") for key in keys} - BY_MAP:
                yield from explore(inner, [*headers, f"[{inner}]"])

    return dict(explore("", []))


@pytest.fixture(scope="module")
def pages():
    """The text that describes each table, by the table's dotted name."""
    texts = {}
    for names, links in rows_under(["Table", "Its keys"], "configuration.md"):
        text = "".join(linked(*it) for it in re.findall(r"\]\(([\w.-]*)#?([\w-]*)\)", links))
        texts |= {name.strip("[]"): text for name in quoted(names)}
    return texts


def linked(page, anchor):
    """The section that a link leads to, or the whole page."""
    text = (DOCS / (page or "configuration.md")).read_text()
    if not anchor:
        return text
    for section in re.split(r"(?m)^## ", text):
        if re.sub(r"[^\w -]", "", section.split("\n")[0]).lower().replace(" ", "-") == anchor:
            return section
    pytest.fail(f"{page} has no section {anchor}")


def test_each_table_has_a_page(tables, pages):
    assert set(pages) == set(tables) - {""}
    assert tables[""] - set(pages) == {"include"}


def test_each_key_is_described(tables, pages):
    missing = []
    for table, text in pages.items():
        examples = re.sub(r'".*?"|#.*', "", "".join(re.findall(r"(?s)```toml(.*?)```", text)))
        words = set(re.findall(r"\w+", " ".join([*quoted(text), examples])))
        keys = {key for key in tables[table] if f"{table}.{key}" not in tables}
        missing += [f"{table}.{key}" for key in keys - words]
    assert missing == []


def test_each_described_key_exists(tables, pages):
    unknown = []
    for text in set(pages.values()):
        # A page may also recall keys of the tables around its own.
        own = [f"{name}." for name, other in pages.items() if other in text or text in other]
        near = [name for name in tables if any(it.startswith(f"{name}.") for it in own)]
        known = set().union(*(tables[name] for name in near), tables[""])
        for (title, *_), *rows in tables_in(text):
            if title == "Key" or "`[" in title or title.startswith("For "):
                names = [name for cell, *_ in rows for name in quoted(cell) if name[0] != "["]
                unknown += [it for it in names if not set(re.findall("[a-z0-9_]+", it)) <= known]
    assert unknown == []
