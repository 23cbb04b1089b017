#!/usr/bin/env python3
"""Prints the licences of the crates that are linked into whosit, each text once."""

import json
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
NOTICE = re.compile("licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def main() -> None:
    tree = cargo("tree", "--package=whosit", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    host = re.findall("(?m)^host: (.*)", cargo("-vV"))[0]
    crates = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={host}"))

    users: dict[str, list[str]] = {}
    for crate in crates["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if name in linked and crate["source"]:
            for text in texts(Path(crate["manifest_path"]).parent) or ["(It carries no text.)"]:
                users.setdefault(text, []).append(f"{name}: {crate['license']}")
    for text, names in users.items():
        print("=" * 80, *names, "", text, "", sep="\n")


def texts(crate: Path) -> list[str]:
    """A crate that bundles a C library has that one's licence a folder further down."""
    files = sorted([*crate.glob("*"), *crate.glob("*/*")])
    notices = [it for it in files if NOTICE.match(it.name) and it.is_file() and it.suffix != ".rs"]
    return list(dict.fromkeys(it.read_text(errors="replace").strip("\n") for it in notices))


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", "--locked", *arguments], cwd=CHECKOUT, text=True)


if __name__ == "__main__":
    main()
