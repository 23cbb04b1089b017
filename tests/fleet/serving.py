"""Configs and a small directory, for the tests of `serve` itself."""

from harness import ldif
from harness.slapd import READER_DN

PEOPLE = ldif.user("alice", 10001) + ldif.user("bob", 10002) + ldif.group("hpc", 20001, ["alice"])
CAROL = ldif.user("carol", 10003)
TOKEN = "first-token-0123456789"

# Signatures have tests of their own.
PUBLISH = "[publish]\nunsigned = true\n"


def source(place, password_file=None):
    toml = f'[[source]]\nfrom = "{place}"\nbase = "{ldif.BASE}"\n'
    if password_file:
        toml += f'bind_dn = "{READER_DN}"\npassword_file = "{password_file}"\n'
    return toml


def following(url, token_file=None, ca_file=None):
    toml = f'[follow]\nunsigned = true\n[store]\nurl = "{url}"\n'
    if token_file:
        toml += f'token_file = "{token_file}"\n'
    if ca_file:
        toml += f'[store.tls]\nca_file = "{ca_file}"\n'
    return toml


def bearer(token=TOKEN):
    return {"Authorization": f"Bearer {token}"}


def written(path, text):
    path.write_text(text)
    return path


def wait_for_user(serve, name):
    serve.wait_for(lambda: serve.has_user(name), f"{name} to be served")


def wait_for_failure(serve, part):
    """Gives what `status` says of it."""
    serve.wait_for(lambda: part in serve.health()["failing"], f"{part} to fail")
    return serve.wait_for(serve.failure, "the failure to be noted")


def wait_for_recovery(serve):
    serve.wait_for(lambda: not serve.health()["failing"] and not serve.failure(), "a recovery")
