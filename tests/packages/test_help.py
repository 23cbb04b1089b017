"""The manual pages, licences and completions, where a host looks for them."""

import re

import pytest

from host import package


@pytest.fixture
def host(equipped):
    equipped.ok("dpkg", "--install", package("new", "*.deb"))
    return equipped


def commands(host, *words):
    """This command and all below it, as their help lists them."""
    listed = re.search(r"(?ms)^Commands:\n(.*?)\n\n", host.ok(*words, "--help"))
    names = set(re.findall(r"(?m)^  (\S+)", listed[1] if listed else "")) - {"help"}
    return [words] + [below for name in names for below in commands(host, *words, name)]


def test_every_command_has_a_page_that_man_renders(host):
    pages = sorted(f"{'-'.join(words)}.1.gz" for words in commands(host, "whosit"))
    assert sorted(it.name for it in host.path("/usr/share/man/man1").glob("whosit*")) == pages
    for words, said in [(["whosit"], "whosit-sync(1)"), (["whosit", "slurm-gateway"], "--drain")]:
        status, page, warnings = host.run("man", "--warnings", *words)
        assert (status, warnings) == (0, "")
        assert said in page
    assert host.ok("sh", "-c", "zcat /usr/share/man/man1/whosit* | groff -man -Tutf8 -z 2>&1") == ""


def test_the_manual_comes_along_with_what_it_links_to(host):
    manual = host.path("/usr/share/doc/whosit")
    assert (manual / "docs/slurm.md").read_text().startswith("# Slurm")
    links = [
        page.parent / target
        for page in manual.rglob("*.md")
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert len(links) > 100
    assert [link for link in links if not link.exists()] == []


def test_the_licences_of_linked_crates_and_their_c_libraries_come_along(host):
    notices = host.ok("cat", "/usr/share/doc/whosit/THIRD-PARTY")
    for said in ["\nrustls v", "\naws-lc-sys v", "For Zstandard software"]:
        assert said in notices
    assert "\nproptest v" not in notices


# Each prints what its shell offers for `whosit install --lo`.
BASH = """
    . /usr/share/bash-completion/bash_completion && _comp_load whosit
    COMP_WORDS=(whosit install --lo) COMP_CWORD=2
    _whosit whosit --lo install && echo "${COMPREPLY[@]}"
"""
FISH = "complete --do-complete 'whosit install --lo'"
# zsh completes only on a terminal.
ZSH = r"""
    zmodload zsh/zpty && zpty shell TERM=xterm zsh -f
    zpty -w shell 'autoload compinit; compinit -D; whosit() { echo got $@; exit }; echo re""ady'
    zpty -r shell seen '*ready*'
    zpty -w shell $'whosit install --lo\t'
    zpty -r shell seen '*got install --lo*[[:space:]]' && echo $seen
"""


def test_each_shell_completes_a_flag(host):
    for shell, script in [("bash", BASH), ("fish", FISH), ("zsh", ZSH)]:
        assert "--logins" in host.ok(shell, "-c", script), shell
