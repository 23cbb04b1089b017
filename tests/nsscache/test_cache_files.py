"""The files of `nsscache update`, beside real nsscache's and through the real libnss-cache."""

import ast
import os
import shutil
import stat
from pathlib import Path

import pytest

from cron import UNAVAILABLE, caches, real, users
from harness import ldif
from harness.commands import FAILED, output, run

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
ALL_MAPS = ["passwd", "group", "shadow", "sshkey", "netgroup", "automount"]
# In whosit's order, which is by name. nsscache keeps the source's.
FILES = {
    "passwd": "al:x:10000:3000:Al Ash:/home/al:/bin/sh\nbernadette:x:2001:3000::/b:/bin/zsh\n"
    + users(20, first=5),
    "group": "empty:x:30100:\nhpc:x:3000:al,bernadette,gone\n",
    "shadow": "al:$6$salt$hash:19000:1:99999:7:3:30000:\nbernadette:*:::::::\n",
    "sshkey": f"al:{KEY} al@laptop\n",
    "netgroup": "all (head,al,example) nodes\nnodes (n1,,) (n2,-,)\n",
    "auto_master": "/- auto.direct\n/data/sets auto.sets\n/home auto.home\n",
    "auto_direct": "/opt/tools -ro nfs:/tools\n",
    "auto_sets": "* -ro,soft nfs:/sets/&\n",
    "auto_home": "al -rw nfs:/home/al\nbernadette nfs:/b\n",
}


def access(name):
    status = Path("/etc", name).stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def getent(*arguments):
    return output("getent", "-s", "cache", *arguments)


def test_all_six_maps_are_byte_for_byte_those_of_nsscache(host):
    host.serve(**FILES)
    host.configure(*ALL_MAPS)
    assert real("update", "--full")[0] == 0
    theirs, their_timestamps = caches(), sorted(os.listdir(host.timestamps))
    assert len(theirs) == 15
    host.forget()

    host.quietly("update")
    assert caches() == theirs
    assert sorted(os.listdir(host.timestamps)) == their_timestamps
    host.quietly("verify")
    assert getent("shadow", "al") == FILES["shadow"].splitlines(keepends=True)[0]
    for flags in [[], ["--epoch"], ["-m", "automount", "--automount-template", "%(automount)s"]]:
        zone = {"TZ": "JST-9"}
        ours = host("status", *flags, env=zone)
        assert ours[:2] == real("status", *flags, env=zone)
        assert "auto.home.cache" in ours.stdout
        assert "Unknown" not in ours.stdout


def test_files_from_ldap_are_byte_for_byte_those_of_nsscache(host, start_slapd, tmp_path):
    schema = tmp_path / "keys.schema"
    schema.write_text(
        "attributetype ( 1.3.6.1.4.1.24552.500.1.1.1.13 NAME 'sshPublicKey'"
        " SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 EQUALITY octetStringMatch )\n"
    )
    keys = [f'from="10.0.0.1" {KEY} it\'s a\\b', f"{KEY} al's"]
    classes = ["inetOrgPerson", "posixAccount", "extensibleObject"]
    server = start_slapd(
        ldif.user("al", 2001, objectClass=classes, sshPublicKey=keys)
        + ldif.user("bo", 2002, objectClass=classes, sshPublicKey=KEY)
        + ldif.group("hpc", 3000, ["al", "bo"]),
        config=[f"include {schema}"],
    )
    host.configure(
        "passwd",
        "group",
        "sshkey",
        source="ldap",
        ldap_uri=server.url,
        ldap_base=ldif.USERS,
        ldap_filter="(objectClass=posixAccount)",
        extra=f"[group]\nldap_base = {ldif.GROUPS}\nldap_filter = (objectClass=posixGroup)\n",
    )
    assert real("update", "--full")[0] == 0
    theirs = caches()
    host.forget()
    host.quietly("update")
    assert caches() == theirs
    line = theirs["sshkey.cache"].decode().splitlines()[0]
    assert ast.literal_eval(line.removeprefix("al:")) == keys


def test_fault_2_accented_names_do_not_break_the_index(host):
    passwd = users(200) + "zoë:x:5001:3000:Zoë:/z:/bin/sh\némile:x:5002:3000:Émile:/e:/bin/sh\n"
    host.serve(passwd=passwd, group="équipe:x:3000:zoë\nhpc:x:3001:\n")
    names, _, uids = list(zip(*(line.split(":") for line in passwd.splitlines()), strict=True))[:3]
    assert real("update", "--full")[0] == 0
    assert run("getent", "-s", "cache", "passwd", *names).stdout != passwd

    host.quietly("update")
    assert getent("passwd", *names) == getent("passwd", *uids) == passwd
    assert getent("group", "équipe", "3001") == "équipe:x:3000:zoë\nhpc:x:3001:\n"

    # A scan would find them too. With a spoilt index, libnss-cache shows that it goes by it.
    index = Path("/etc/passwd.cache.ixname")
    written = index.stat()
    index.write_bytes(index.read_bytes().replace(b"u2", b"v2"))
    os.utime(index, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert run("getent", "-s", "cache", "passwd", "u2100").stdout == ""
    # An update leaves a map with no index for a moment.
    index.unlink()
    assert getent("passwd", "u2100").startswith("u2100:")


def test_only_what_changed_is_written_unless_the_update_is_full(host):
    def inodes():
        return [Path(f"/etc/{name}.cache").stat().st_ino for name in ["passwd", "group"]]

    host.quietly("update")
    before, old = inodes(), "2020-01-01T00:00:00Z\n"
    for path in host.timestamps.iterdir():
        path.write_text(old)
    host.serve(passwd=users(4))
    host.quietly("update")
    assert [now == then for now, then in zip(inodes(), before, strict=True)] == [False, True]
    unmoved = [path.name for path in host.timestamps.iterdir() if path.read_text() == old]
    assert unmoved == ["timestamp-group-modify"]
    host.quietly("update", "--full")
    assert inodes()[1] != before[1]


def test_owner_and_mode_are_those_of_the_machines_own_files(host):
    host.serve(**FILES)
    host.configure("passwd", "group", "shadow")
    shutil.chown("/etc/group", "daemon", "adm")
    Path("/etc/group").chmod(0o640)
    assert host("update", umask=0o077).status == 0
    for name in ["passwd", "group", "shadow"]:
        assert access(f"{name}.cache") == access(f"{name}.cache.ixname") == access(name)

    shadow, kept = Path("/etc/shadow"), Path("/etc/shadow.kept")
    shadow.rename(kept)
    try:
        host.quietly("update", "--full")
        assert access("shadow.cache") == (0, 0, 0o600)
        shadow.touch(0o644)
        host.quietly("update", "--full")
        assert access("shadow.cache") == (0, 0, 0o640)
    finally:
        kept.rename(shadow)


def test_no_map_is_replaced_if_one_cannot_be_read_or_written(host, tmp_path):
    host.quietly("update")
    before = caches()
    host.serve(passwd=users(4))
    (host.source / "group").unlink()
    status, _, stderr = host("update")
    assert (status, caches()) == (UNAVAILABLE, before)
    assert f"{host.url}/group" in stderr

    host.serve(group="hpc:x:3000:\n")
    output("mount", "--mkdir", "-t", "tmpfs", "-o", "size=4k", "tmpfs", tmp_path / "full")
    try:
        host.configure("passwd", "group", extra=f"[group]\nfiles_dir = {tmp_path}/full\n")
        status, _, stderr = host("update")
        assert (status, caches()) == (FAILED, before)
        assert "free some space" in stderr
        assert os.listdir(tmp_path / "full") == []
    finally:
        output("umount", tmp_path / "full")


def test_the_machines_own_accounts_are_never_replaced(host):
    before = Path("/etc/passwd").read_text()
    host.configure("passwd", "group", files_cache_filename_suffix="")
    status, _, stderr = host("update", "--force-write")
    assert (status, Path("/etc/passwd").read_text()) == (FAILED, before)
    assert "/etc/passwd holds the machine's own accounts" in stderr


def test_a_locked_user_loses_her_password_and_her_keys(host, whosit):
    host.serve(**FILES)
    host.configure(*ALL_MAPS[:4])
    host.quietly("update")
    assert "nsscache repair" in whosit("lock", "al").stderr
    assert host("repair").stdout == "wrote /etc/shadow.cache\nwrote /etc/sshkey.cache\n"
    assert getent("shadow", "al").startswith("al:!:")
    assert caches()["sshkey.cache"] == b""


def test_no_password_or_key_is_written_for_a_different_local_account(host):
    names = ["u2000", "u2001", "u2002"]
    host.serve(
        shadow="".join(f"{name}:$6$salt$hash:::::::\n" for name in names),
        sshkey="".join(f"{name}:{KEY}\n" for name in names),
    )
    host.configure(*ALL_MAPS[:4])
    with Path("/etc/passwd").open("a") as local:
        local.write("u2000:x:900:900::/:\nbackups:x:2001:900::/:\nu2002:x:2002:3000::/:\n")
    host.quietly("update")
    assert caches()["shadow.cache"] == b"u2002:$6$salt$hash:::::::\n"
    assert caches()["sshkey.cache"] == f"u2002:{KEY}\n".encode()


def test_an_account_of_altfiles_is_local_too(host):
    host.serve(shadow="u2000:$6$salt$hash:::::::\n", sshkey=f"u2000:{KEY}\nu2001:{KEY}\n")
    host.configure(*ALL_MAPS[:4])
    altfiles = Path("/usr/lib/passwd")
    altfiles.write_text("u2000:x:900:900::/:\n")
    try:
        host.quietly("update")
    finally:
        altfiles.unlink()
    assert caches()["shadow.cache"] == b""
    assert caches()["sshkey.cache"] == f"u2001:{KEY}\n".encode()


@pytest.mark.parametrize("name", ["group", "netgroup", "automount"])
def test_a_site_may_cache_one_map_and_no_users(host, name):
    host.serve(**FILES)
    host.configure(name)
    assert real("update")[0] == 0
    theirs = caches()
    host.forget()
    host.quietly("update")
    assert caches() == theirs


def test_locations_are_rewritten_as_nsscache_does(host):
    host.serve(auto_master="/h auto.h\n", auto_h="a -rw nfs:/nfs\nb nfs:/b\nc -rw xnfs:/c\n")
    host.configure("passwd", "automount", extra="[suffix]\nprefix = n(f)s\nsuffix = \\1-\\2\n")
    assert real("update")[0] == 0
    theirs = caches()
    assert theirs["auto.h.cache"].startswith(b"a -rw nfs-f:")
    host.forget()
    host.quietly("update")
    assert caches() == theirs


def test_the_master_map_is_as_autofs_reads_it_and_no_map_overwrites_it(host):
    master = "/home auto.home --timeout=60\n/master auto.sets\n/run program:/bin/mounts\n"
    host.serve(**FILES | {"auto_master": master})
    host.configure("passwd", "automount")
    status, _, stderr = host("update")
    assert status == 0
    assert "mount point /master is left out" in stderr
    assert caches()["auto.master.cache"] == (
        b"/home /etc/auto.home.cache --timeout=60\n/run program:/bin/mounts\n"
    )


@pytest.mark.parametrize("update", ["real", "whosit"])
def test_a_local_master_map_stays_and_chooses_the_maps(host, update):
    host.serve(**FILES)
    host.configure("passwd", "automount", files_local_automount_master="yes")
    master = b"/home /etc/auto.home.cache\n/misc /etc/auto.misc\n"
    Path("/etc/auto.master.cache").write_bytes(master)
    assert (real if update == "real" else host)("update")[0] == 0
    assert {name: text for name, text in caches().items() if name.startswith("auto")} == {
        "auto.master.cache": master,
        "auto.home.cache": FILES["auto_home"].encode(),
    }
