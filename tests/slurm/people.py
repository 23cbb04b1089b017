"""A site's directory, and the sssd.conf of its login nodes."""

from harness import ldif
from harness.slapd import READER_DN, READER_PASSWORD

ACCESS = ["access to * by users read by anonymous auth"]
DIRECTORY = (
    ldif.user("alice", 10001, gecos="Alice Liddell")
    + ldif.group("alice", 10001)
    + ldif.group("research", 20001, ["alice"])
    + ldif.group("gpu", 20002, ["alice"])
    + ldif.group("finance", 20003)
)

SSSD_CONF = f"""\
[sssd]
config_file_version = 2
services = nss, pam
domains = DEFAULT

[nss]
filter_groups = root,slurm
filter_users = root,slurm

[pam]

[domain/DEFAULT]
id_provider = ldap
auth_provider = ldap
ldap_uri = {{url}}
ldap_search_base = {ldif.BASE}
ldap_user_search_base = {ldif.USERS}
ldap_group_search_base = {ldif.GROUPS}
ldap_default_bind_dn = {READER_DN}
ldap_default_authtok = {READER_PASSWORD}
enumerate = true
"""
