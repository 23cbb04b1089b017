"""On every page, the links lead somewhere, the commands parse and the configs are accepted."""

import re
import shlex
import tomllib
from functools import cache

import pytest

from harness import real_sssd
from harness.commands import BINARY, run
from harness.markdown import CHECKOUT, Page, pages, session
from harness.sssd_conf import sssd_conf

PAGES = pages()
# whosit, where a shell or a unit would take it for the program, and the rest of its command.
COMMAND = re.compile(
    r"""(?mx) (?: ^\s* | \|\s | &&\s | \$\( | \s--\s | ExecStart= ) (?: sudo\s | [A-Z\d_]+=\S+\s )*
    (?: (?:/usr/local|/usr)/bin/ )? whosit \ +
    ( (?: "[^"]*" | '[^']*' | [^|&;<>)\#\n] )+ )"""
)
# The first words of two stored formats.
NOT_COMMANDS = {"head", "shadow"}
SOURCE = '[[source]]\nfrom = "ldaps://ldap.example.org"\n'
SLURM = '[slurm]\nurl = "http://127.0.0.1:6820"\njwt_key_file = "jwt.key"\n'


def faults_of_link(page, link):
    file, _, anchor = link.partition("#")
    target = (page.path.parent / file).resolve() if file else page.path
    if not target.exists():
        yield f"{page.name}: no file {link}"
    elif anchor and anchor not in Page(target.relative_to(CHECKOUT)).anchors():
        yield f"{page.name}: no heading {link}"


def test_every_link_leads_somewhere():
    links = [(page, it) for page in PAGES for it in page.links() if "://" not in it]
    assert len(links) > len(PAGES)
    faults = [fault for page, link in links for fault in faults_of_link(page, link)]
    assert not faults, "\n".join(faults)


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in Page("README.md").links()}
    assert {page.name for page in PAGES} - listed == {"README.md"}


def test_the_pages_that_messages_alerts_and_comments_name_exist():
    folders = [CHECKOUT / it for it in ["bench", "crates", "deploy", "scripts", "tests"]]
    said = run("grep", "-rIohE", r"\bdocs/[a-z-]+\.md(#[a-z0-9-]+)?", *folders).stdout
    links = set(said.split())
    assert links
    assert [fault for it in links for fault in faults_of_link(Page("README.md"), it)] == []


def test_the_files_that_pages_name_exist():
    path = r"(crates|deploy|examples|scripts|tests)/[\w./-]+"
    named = [(page, it) for page in PAGES for it in page.spans() if re.fullmatch(path, it)]
    assert named
    assert [
        (page.name, it)
        for page, it in named
        if not any((folder / it).exists() for folder in [CHECKOUT, page.path.parent])
    ] == []


def commands_in(page):
    texts = page.spans()
    for block in page.blocks("sh", "ini", "console"):
        texts += [it for it, _ in session(block)] if block.language == "console" else [block.text]
    for text in texts:
        for line in COMMAND.findall(text.replace("\\\n", " ")):
            words = [it for it in shlex.split(line) if it != "..."]
            yield tuple(words[: words.index("--")] if "--" in words else words)


@cache
def refusal_of(words):
    """The parser judges every word before `--help`, and then runs nothing."""
    status, stdout, stderr = run(BINARY, *words, "--help")
    is_placeholder = re.search(r"invalid value '\$?[A-Z_]+'|a value is required", stderr)
    return None if (status == 0 and "Usage:" in stdout) or is_placeholder else stderr or stdout


def test_every_command_line_parses():
    lines = {(page.name, it) for page in PAGES for it in commands_in(page) if it}
    assert len(lines) > len(PAGES)
    refused = [(*it, refusal_of(it[1])) for it in lines if it[1][0] not in NOT_COMMANDS]
    faults = [f"{page}: whosit {shlex.join(words)}: {why}" for page, words, why in refused if why]
    assert not faults, "\n".join(faults)


def completed(text):
    """A whole config around an example that shows only some of its keys."""
    config = tomllib.loads(text)
    if "slurm" in config:
        return text if "url" in config["slurm"] else SLURM + text
    if "from" in config:
        return f"[[source]]\n{text}"
    if "store" in config and not {"publish", "follow"} & set(config):
        return f"{text}[follow]\nunsigned = true\n"
    if isinstance(config.get("source"), list) or {"include", "follow"} & set(config):
        return text
    if "scim" in config.get("source", {}):
        return SOURCE.replace("ldaps", "https") + text
    return SOURCE + text


@pytest.fixture
def folder(tmp_path):
    """With the files that the examples name and `config check` opens."""
    text = sssd_conf("ldaps://ldap.example.org").replace("lab", "example.org")
    real_sssd.configure(text, {})
    (tmp_path / "service-accounts").mkdir()
    return tmp_path


@pytest.mark.parametrize("block", [it for page in PAGES for it in page.blocks("toml")], ids=str)
def test_every_config_is_accepted(block, folder, whosit):
    file = folder / "example.toml"
    if "identity" in tomllib.loads(block.text):
        file.write_text(block.text)
        whosit.ok("profile", "plan", file)
    else:
        file.write_text(completed(block.text))
        whosit.ok("config", "check", file)


EXAMPLES = sorted(it for it in CHECKOUT.glob("examples/**/*") if it.suffix in (".toml", ".conf"))


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda it: it.name)
def test_every_example_file_is_accepted(file, whosit):
    whosit.ok(
        *(["profile", "plan"] if file.parent.name == "profiles" else ["config", "check"]), file
    )
