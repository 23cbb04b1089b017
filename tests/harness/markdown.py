"""The manual's pages, read for their examples and links."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
FENCED = re.compile(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$")
HEADING = re.compile(r"(?m)^#+ (.*)")


class Block(NamedTuple):
    """A fenced block. `section` is the anchor of the last heading above it, and `path` the file
    that it shows, if it stands under a line such as "`/etc/name`:"."""

    page: str
    line: int
    section: str
    language: str
    text: str
    path: str | None

    def __str__(self):
        return f"{self.page}:{self.line}"


class Page:
    """A Markdown file, by its path in the checkout, such as "docs/fleet.md"."""

    def __init__(self, name):
        self.name = name
        self.path = CHECKOUT / name
        self.text = self.path.read_text()
        # Blanked and not removed, so that offsets and line numbers stay true.
        self.prose = FENCED.sub(lambda it: re.sub(".", " ", it[0]), self.text)

    def blocks(self, *languages, section=None):
        """The fenced blocks in order: all, or only those of these languages and that section."""
        found = []
        for match in FENCED.finditer(self.text):
            above = self.prose[: match.start()]
            heading = ["", *HEADING.findall(above)][-1]
            line, text = above.count("\n") + 1, textwrap.dedent(match[3])
            path = re.search(r"(?m)^`(/\S+)`:\n\n\Z", above)
            found.append(Block(self.name, line, anchor(heading), match[2], text, path and path[1]))
        return [
            it
            for it in found
            if (not languages or it.language in languages) and section in (None, it.section)
        ]

    def block(self, holding):
        """The one block that has this text in it."""
        found = [it for it in self.blocks() if holding in it.text]
        assert len(found) == 1, f"{self.name} has {len(found)} blocks with {holding!r}"
        return found[0]

    def files(self):
        """The text of each file that the page shows, by its path."""
        return {it.path: it.text for it in self.blocks() if it.path}

    def anchors(self):
        found = set()
        for name in map(anchor, HEADING.findall(self.prose)):
            numbered = (f"{name}-{number}" for number in range(1, len(found) + 2))
            found.add(next(it for it in [name, *numbered] if it not in found))
        return found

    def links(self):
        """The target of each link and picture."""
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", self.prose))

    def spans(self):
        """The text of each span of code."""
        return [" ".join(it.split()) for it in re.findall(r"`([^`]+)`", self.prose)]


def pages():
    patterns = ["*.md", "docs/*.md", "crates/*/*.md", "deploy/**/*.md", "examples/**/*.md"]
    paths = sorted(path for pattern in patterns for path in CHECKOUT.glob(pattern))
    return [Page(str(path.relative_to(CHECKOUT))) for path in paths]


def anchor(heading):
    """As GitHub makes it."""
    text = re.sub(r"\]\(.*?\)", "", heading)
    return re.sub(r"[^\w -]", "", text).lower().replace(" ", "-")


def session(block):
    """The commands of a `console` block, each with the output that is shown for it."""
    return re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text)
