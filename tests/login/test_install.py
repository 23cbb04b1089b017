"""`install --logins` and `uninstall`, on both kinds of PAM stack."""

import itertools
import shutil
from pathlib import Path

import pytest

from harness import ldif, machine
from harness.commands import BINARY, FAILED, USAGE, output, run
from harness.machine import append
from login import people
from login.openssh import DENIED, set_password, trust

PAM, SSH = Path("/etc/pam.d"), Path("/etc/ssh")
STACK, CONFIG = PAM / "sshd", SSH / "sshd_config"
DROP_IN = SSH / "sshd_config.d/00-whosit.conf"
POLICY = Path("/etc/security/whosit.conf")
AUTHSELECT = Path("/etc/authselect")
MODULE = machine.MODULE.with_name("security") / "pam_whosit.so"
COMMAND = "/usr/libexec/whosit/helper ssh-keys %u"
SSS = "AuthorizedKeysCommand /usr/bin/sss_ssh_authorizedkeys\nAuthorizedKeysCommandUser nobody\n"
OTHER = "AuthorizedKeysCommand /bin/true\nAuthorizedKeysCommandUser daemon\n"
PASSWORD_THEN_DUO = (
    "auth requisite pam_unix.so\nauth sufficient pam_duo.so\nauth required pam_deny.so\n"
)
ROOT_PASSWORD = "root's own"


def contents(*folders):
    folders = folders or [PAM, SSH, POLICY.parent, MODULE.parent, Path("/usr/libexec/whosit")]
    paths = [
        machine.NSSWITCH,
        *(path for folder in folders for path in [folder, *folder.rglob("*")]),
    ]
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in paths
        if path.exists()
    }


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def key_command(user="alice"):
    """As sshd itself reads its configuration."""
    Path("/run/sshd").mkdir(exist_ok=True)
    lines = output("/usr/sbin/sshd", "-T", "-C", f"user={user}").splitlines()
    settings = dict(line.split(" ", 1) for line in lines)
    return settings["authorizedkeyscommand"], settings["authorizedkeyscommanduser"]


def passes(user, password):
    stages = ["authenticate", "acct_mgmt", "setcred"]
    return run("pamtester", "sshd", user, *stages, stdin=password + "\n").status == 0


@pytest.fixture(autouse=True)
def local_root(clean_machine, clean_logins, keys):
    set_password("root", ROOT_PASSWORD)
    trust(keys["root"], "root", "/root")
    edit(PAM / "common-auth", "pam_unix.so", "pam_unix.so nodelay")
    machine.NSSWITCH.write_text("passwd: files sss\ngroup: files sss [NOTFOUND=return]\n")


@pytest.fixture(params=["debian", "enterprise"])
def style(request, local_root):
    if request.param == "enterprise":
        shutil.copytree(Path(__file__).with_name("enterprise"), PAM, dirs_exist_ok=True)
    return request.param


@pytest.fixture
def served(source, start_serve):
    return start_serve(source, machine.STATE, check_passwords=True)


@pytest.mark.parametrize("flags", [[], ["--without-sss"]])
def test_both_kinds_of_user_get_in_and_only_by_their_own_password(
    style, served, whosit, start_sshd, keys, flags
):
    whosit.ok("install", "--logins", "--allow-group", "research", *flags)
    sshd = start_sshd()
    for name, password in [("alice", people.password("alice")), ("root", ROOT_PASSWORD)]:
        assert sshd.by_key(name, keys[name]).stdout == f"{name}\n", sshd.log()
        assert sshd.by_password(name, password).stdout == f"{name}\n", sshd.log()
        assert not passes(name, "wrong")
    assert sshd.by_key("bob", keys["bob"]).status == DENIED
    assert not passes("bob", people.password("bob"))
    assert not passes("nosuch", "")


def test_a_later_line_such_as_pam_slurm_adopt_still_decides(style, served, whosit, tmp_path):
    whosit.ok("install", "--logins", "--without-sss")
    for kind in "auth", "account":
        append(STACK, f"{kind} required pam_exec.so quiet /usr/bin/test -e {tmp_path}/{kind}\n")
        assert not passes("alice", people.password("alice")), kind
        (tmp_path / kind).touch()
        assert passes("alice", people.password("alice")), kind


def test_a_stack_that_ends_in_no_pam_deny_lets_nobody_more_in(served, whosit):
    (PAM / "common-auth").write_text("auth sufficient pam_unix.so nodelay\n")
    whosit.ok("install", "--logins")
    assert not passes("root", "wrong")
    assert passes("root", ROOT_PASSWORD)
    assert passes("alice", people.password("alice"))


def test_a_line_that_root_has_never_had_to_pass_is_not_put_in_its_way(whosit):
    (PAM / "common-auth").write_text("auth sufficient pam_unix.so nodelay\n")
    append(STACK, "auth required pam_deny.so\n")
    assert passes("root", ROOT_PASSWORD)
    status, _, error = whosit("install", "--logins")
    assert passes("root", ROOT_PASSWORD)
    assert status == FAILED
    assert "`auth required pam_deny.so`" in error


def test_it_says_who_may_log_in(source, whosit, tmp_path):
    def said(access, *flags):
        (tmp_path / "whosit.toml").write_text(f'{source}\nname = "lab"\n{access}')
        machine.remove(machine.STATE)
        whosit("sync", "--config", tmp_path / "whosit.toml")
        return whosit("install", "--logins", *flags).stderr

    assert "warning: source lab has no access rule" in said("")
    assert 'has the access rule deny_users = ["bob"]' in said('access.deny_users = ["bob"]')
    assert "lets nobody log in: closed for works" in said('access.deny_all = "closed for works"')
    said("", "--allow-group", "research", "--allow-group", "reserch")
    again = said("")
    assert "only the members of: research, reserch" in again
    assert [it for it in again.splitlines() if "warning" in it] == [
        "whosit: warning: the allowed group reserch is not in the snapshot"
    ]


def test_pam_unix_neither_refuses_her_nor_takes_her_hash(style, slapd, source, start_serve, whosit):
    hashed = "{CRYPT}" + output("openssl", "passwd", "-6", "hashed").strip()
    slapd.apply(ldif.change(ldif.user_dn("alice"), "replace", "userPassword", hashed))
    maps = 'maps = ["passwd", "group", "shadow"]'
    start_serve(source + maps, machine.STATE, check_passwords=True)
    whosit.ok("install")
    assert hashed.removeprefix("{CRYPT}") in output("getent", "shadow", "alice")
    whosit.ok("install", "--logins")
    assert passes("alice", "hashed")
    slapd.kill()
    assert not passes("alice", "hashed")


def test_without_the_module_root_gets_in_and_directory_users_do_not(
    style, served, whosit, start_sshd, keys
):
    whosit.ok("install", "--logins")
    MODULE.unlink()
    sshd = start_sshd()
    assert sshd.by_key("alice", keys["alice"]).status == DENIED
    machine.remove(Path("/usr/libexec/whosit"))
    assert sshd.by_key("root", keys["root"]).stdout == "root\n"
    assert sshd.by_password("root", ROOT_PASSWORD).stdout == "root\n"


def test_a_repeat_changes_nothing_and_uninstall_restores_every_byte(style, whosit):
    POLICY.write_text("\ufeffmax_age = 5\r\nhome_mode = 750")
    before = contents()
    flags = ["--allow-group", "domain users", "--max-age", "60", "--no-homes", "--without-sss"]
    whosit.ok("install", "--logins", *flags)
    installed = contents()
    live = [line.split("#")[0] for line in output("cat", STACK, machine.NSSWITCH).splitlines()]
    assert not [line for line in live if "sss" in line or "sufficient" in line or "done" in line]
    for again in [["--logins", *flags], ["--logins"], []]:
        assert "wrote" not in whosit.ok("install", *again)
        assert contents() == installed
    for _ in range(2):
        whosit.ok("uninstall")
        assert contents() == before


def test_uninstall_keeps_later_edits(whosit):
    stack = STACK.read_text()
    whosit.ok("install", "--logins", "--without-sss", "--max-age", "60", "--allow-group", "a")
    append(STACK, "account required pam_time.so\n")
    edit(STACK, "auth substack", "#auth substack")
    append(DROP_IN, "MaxAuthTries 3\n")
    edit(POLICY, "\nmax_age = 60", "\nmax_age = 90")
    edit(machine.NSSWITCH, "\npasswd: files whosit", "\npasswd: files whosit systemd")
    whosit.ok("uninstall")
    stack = stack.replace("@include common-auth", "#@include common-auth")
    assert STACK.read_text() == stack + "account required pam_time.so\n"
    assert DROP_IN.read_text() == "MaxAuthTries 3\n"
    assert POLICY.read_text() == "max_age = 90\n"
    assert machine.NSSWITCH.read_text().startswith("passwd: files systemd sss\n")


def test_root_gets_in_wherever_install_or_uninstall_is_killed(whosit):
    before = contents()
    renames = "rename,renameat,renameat2"
    install = ["install", "--logins", "--without-sss", "--max-age", "60"]
    for command, calls in [(install, renames), (["uninstall"], renames), (["uninstall"], "unlink")]:
        for step in itertools.count(1):
            if command != install:
                whosit.ok(*install)
            kill = f"inject={calls}:signal=KILL:when={step}"
            killed = run("strace", "-o", "/dev/null", "-e", kill, BINARY, *command).status
            assert passes("root", ROOT_PASSWORD), (command, step)
            assert key_command() in [(COMMAND, "nobody"), ("none", "none")]
            whosit.ok("uninstall")
            for litter in [path for path in contents() if path.name.startswith(".whosit")]:
                litter.unlink()
            whosit.ok("uninstall")
            assert contents() == before, (command, step)
            if not killed:
                break
        assert step > 3


@pytest.mark.parametrize(
    ("config", "has_drop_in"),
    [
        ("Include sshd_config.d/*.conf\nUsePAM yes\n", True),
        ('usepam=yes\r\ninclude "/etc/ssh/sshd_config.d/[0-9]*"\r\n', True),
        ("UsePAM yes\nMatch User bob\n  X11Forwarding no", False),
        ("UsePAM yes\nMatch User bob\n  Include sshd_config.d/*.conf\n", False),
        (f"{SSS}Include sshd_config.d/*.conf\nUsePAM yes\n", False),
        (f"Include sshd_config.d/*.conf\n{SSS}UsePAM yes\n", True),
    ],
)
def test_the_key_command_goes_where_sshd_reads_it_first(whosit, config, has_drop_in):
    CONFIG.write_text(config)
    before = contents()
    whosit.ok("install", "--logins", "--without-sss")
    assert key_command() == (COMMAND, "nobody")
    assert DROP_IN.exists() == has_drop_in
    whosit.ok("uninstall")
    assert contents() == before


def test_a_match_block_keeps_its_key_command(whosit):
    append(CONFIG, "AuthorizedKeysCommandUser daemon\nMatch User git\n")
    append(CONFIG, "AuthorizedKeysCommand /bin/true\n")
    assert "Match block" in whosit("install", "--logins").stderr
    assert key_command("git") == ("/bin/true", "daemon")
    assert key_command() == (COMMAND, "daemon")


def test_another_key_command_can_be_kept(whosit):
    append(CONFIG, OTHER)
    whosit.ok("install", "--logins", "--keep-key-command")
    assert key_command() == ("/bin/true", "daemon")
    assert "pam_whosit.so" in STACK.read_text()


@pytest.mark.parametrize(
    ("path", "text", "flags", "said"),
    [
        (DROP_IN.with_name("04-ipa.conf"), SSS, [], "--without-sss"),
        (DROP_IN.with_name("60-cloud.conf"), OTHER, ["--without-sss"], "--keep-key-command"),
        (CONFIG, "Port 22\n", [], "UsePAM yes"),
        (CONFIG, "UsePAM yes\nPAMServiceName login\n", [], "PAMServiceName"),
        (CONFIG, "UsePAM yes\nMatch Group lab\nPAMServiceName login\n", [], "in a Match block"),
        (CONFIG, "Include sshd_config\n", [], "loop"),
        (STACK, "", [], "missing or empty"),
        (STACK, "auth required pam_krb5.so\n@include common-account\n", [], "no auth line"),
        (STACK, "auth [success=1] pam_rootok.so\n@include common-auth\n", [], "this jump"),
        (STACK, "auth include password-auth\n", [], "no account line"),
        (PAM / "common-auth", "auth requisite pam_duo.so\n", [], "second factor"),
        (PAM / "common-auth", PASSWORD_THEN_DUO, [], "second factor"),
        (STACK, "auth sufficient pam_whosit.so\n@include common-auth\n", [], "the account lines"),
        (PAM / "common-auth", "auth required pam_sss.so\n", ["--without-sss"], "any password"),
        (POLICY, "allow_groups = a\n", [], "unknown key"),
        (POLICY, "", ["--allow-group", "a\nhomes = no"], "cannot be a value"),
        (POLICY, "", ["--home-root", "home"], "absolute path"),
    ],
)
def test_what_cannot_be_wired_safely_is_refused_and_left_alone(whosit, path, text, flags, said):
    path.write_text(text)
    before = contents()
    status, _, error = whosit("install", "--logins", *flags)
    assert (status, contents()) == (FAILED, before)
    assert said in error
    assert str(path) in error


def test_the_flags_need_logins(whosit):
    assert whosit("install", "--allow-group", "a").status == USAGE


def test_uninstall_leaves_a_module_that_another_stack_names(whosit):
    whosit.ok("install", "--logins")
    append(PAM / "su", "account required pam_whosit.so\n")
    before = contents()
    status, _, error = whosit("uninstall")
    assert (status, contents()) == (FAILED, before)
    assert "/etc/pam.d/su" in error


def test_uninstall_leaves_a_key_command_that_a_line_of_ones_own_names(whosit):
    whosit.ok("install", "--logins")
    append(CONFIG, f"Match User git\nAuthorizedKeysCommand {COMMAND}\n")
    before = contents()
    status, _, error = whosit("uninstall")
    assert (status, contents()) == (FAILED, before)
    assert f"{CONFIG}: a line of your own" in error


def test_a_plain_install_renews_the_module_and_the_helper_by_rename(whosit):
    whosit.ok("install", "--logins")
    current = contents()
    for path in [MODULE, Path(COMMAND.split()[0])]:
        new, mode = path.read_bytes(), path.stat().st_mode
        path.write_bytes(new + b"older")
        with path.open("rb") as held:
            assert f"wrote {path}" in whosit.ok("install")
            assert held.read() == new + b"older"
        assert (path.read_bytes(), path.stat().st_mode) == (new, mode)
    assert contents() == current


def test_what_authselect_generates_is_not_edited_on_a_host(whosit, request):
    request.addfinalizer(lambda: machine.remove(AUTHSELECT))
    shutil.copytree(Path(__file__).with_name("enterprise"), PAM, dirs_exist_ok=True)
    AUTHSELECT.mkdir()
    (AUTHSELECT / "authselect.conf").write_text("sssd\n")
    shutil.move(PAM / "password-auth", AUTHSELECT)
    (PAM / "password-auth").symlink_to(AUTHSELECT / "password-auth")
    generated = (AUTHSELECT / "password-auth").read_bytes()
    assert "authselect select local" in whosit("install", "--logins", "--without-sss").stderr
    whosit.ok("install", "--logins")
    assert (PAM / "password-auth").read_bytes() == generated


def test_an_image_is_wired_through_its_own_links_and_restored(whosit, tmp_path):
    shutil.copytree(Path(__file__).with_name("enterprise"), tmp_path / "etc/pam.d")
    for folder in "usr/lib64/security", "usr/libexec", "etc/authselect", "etc/security", "etc/ssh":
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(machine.MODULE.with_name("libc.so.6"), tmp_path / "usr/lib64")
    shutil.copy(MODULE.with_name("pam_permit.so"), tmp_path / "usr/lib64/security")
    shutil.move(tmp_path / "etc/pam.d/password-auth", tmp_path / "etc/authselect")
    (tmp_path / "etc/pam.d/password-auth").symlink_to("/etc/authselect/password-auth")
    (tmp_path / "etc/ssh/sshd_config").write_text("UsePAM yes\n")
    host, image = contents(), contents(tmp_path)

    whosit.ok("install", "--root", tmp_path, "--logins", "--without-sss", "--no-homes")
    assert contents() == host
    assert COMMAND in (tmp_path / "etc/ssh/sshd_config").read_text()
    assert (tmp_path / "usr/lib64/security/pam_whosit.so").exists()
    lines = (tmp_path / "etc/authselect/password-auth").read_text().splitlines()
    assert not [line for line in lines if "pam_sss" in line.split("#")[0]]
    whosit.ok("uninstall", "--root", tmp_path)
    assert contents(tmp_path) == image


def test_with_a_read_only_usr_she_gets_in(served, whosit, start_sshd, keys, request):
    before = contents()
    output("mount", "--rbind", "/usr", "/usr")
    request.addfinalizer(lambda: output("umount", "--lazy", "/usr"))
    output("mount", "-o", "remount,bind,ro", "/usr")
    whosit.ok("install", "--logins")
    try:
        sshd = start_sshd()
        assert sshd.by_key("alice", keys["alice"]).stdout == "alice\n", sshd.log()
        assert sshd.by_password("alice", people.password("alice")).stdout == "alice\n"
    finally:
        whosit.ok("uninstall")
    assert contents() == before
    assert not Path("/var/lib/whosit-logins").exists()
