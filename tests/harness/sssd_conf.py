"""Writing an sssd.conf, and the secrets in it."""

import base64
import struct
import subprocess

from harness import ldif
from harness.slapd import READER_DN, READER_PASSWORD


def sssd_conf(url, *, sssd=None, nss=None, **domain):
    """One domain, `lab`, with the options of `domain`. None takes a default option out."""
    defaults = {
        "id_provider": "ldap",
        "ldap_uri": url,
        "ldap_search_base": ldif.BASE,
        "ldap_id_use_start_tls": "false",
        "ldap_default_bind_dn": READER_DN,
        "ldap_default_authtok": READER_PASSWORD,
    }
    return (
        section("sssd", {"services": "nss", "domains": "lab"} | (sssd or {}))
        + section("nss", nss or {})
        + section("domain/lab", defaults | domain)
    )


def section(name, options):
    lines = [f"{key} = {value}\n" for key, value in options.items() if value is not None]
    return f"[{name}]\n{''.join(lines)}\n"


def obfuscate(password):
    """What sss_obfuscate stores. The real SSSD confirms the layout, in the commands suite."""
    key, iv = bytes(range(32)), bytes(range(16))
    ciphertext = subprocess.check_output(
        ["openssl", "enc", "-aes-256-cbc", "-K", key.hex(), "-iv", iv.hex()],
        input=password.encode() + b"\0",
    )
    packed = struct.pack("<HH", 0, len(ciphertext)) + key + iv + ciphertext + bytes(range(4))
    return base64.b64encode(packed).decode()
