"""Writes the config that whosit reads by default."""

import json

from harness import ldif
from harness.machine import CONFIG_FOLDER
from harness.slapd import READER_DN, READER_PASSWORD

CONFIG = CONFIG_FOLDER / "whosit.toml"
PASSWORD_FILE = CONFIG_FOLDER / "password"
ANONYMOUS = {"bind_dn": None, "password_file": None}


def write(*urls, guard=None, **keys):
    """One source that binds as the reader, in plain text. A key that is None is left unset."""
    defaults = {
        "from": urls,
        "base": ldif.BASE,
        "bind_dn": READER_DN,
        "password_file": PASSWORD_FILE,
        "start_tls": False,
    }
    CONFIG_FOLDER.mkdir(exist_ok=True)
    PASSWORD_FILE.write_text(READER_PASSWORD + "\n")
    lines = ["[[source]]", *_lines(defaults | keys), "[guard]", *_lines(guard or {})]
    CONFIG.write_text("\n".join(lines) + "\n")


def write_sssd(url, **options):
    defaults = {
        "id_provider": "ldap",
        "ldap_uri": url,
        "ldap_search_base": ldif.BASE,
        "ldap_default_bind_dn": READER_DN,
        "ldap_default_authtok": READER_PASSWORD,
        "enumerate": "true",
    }
    lines = ["[sssd]", "domains = lab", "[domain/lab]"]
    settings = (defaults | options).items()
    lines += [f"{key} = {value}" for key, value in settings if value is not None]
    CONFIG_FOLDER.mkdir(exist_ok=True)
    CONFIG.write_text("\n".join(lines) + "\n")


def _lines(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _lines(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key} = {json.dumps(value, default=str)}"
