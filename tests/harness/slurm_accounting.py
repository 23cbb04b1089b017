"""A cluster that keeps accounts and enforces them, and whose daemons resolve users with whosit."""

import shutil
import socket

from harness.commands import BINARY
from harness.gateway import slurm_table
from harness.machine import STATE
from harness.polling import wait_for
from harness.slurm import Cluster

PRIVATE_DATA = "PrivateData=jobs,usage,users,accounts\n"

ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost={host}
AccountingStoragePort={slurmdbd}
AccountingStorageEnforce=associations
"""

SLURMDBD_CONF = """\
DbdHost={host}
DbdPort={slurmdbd}
PidFile=/run/slurmdbd/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={mariadbd}
StorageUser=slurm
"""

# slurmdbd dies if it has to create the database itself.
MARIADB = """\
options="--no-defaults --datadir=/tmp/data --innodb-use-native-aio=0 --innodb-log-file-size=16M"
mariadb-install-db $options --force --skip-test-db
echo 'CREATE DATABASE slurm_acct_db;' >/tmp/init.sql
exec mariadbd $options --skip-grant-tables --skip-name-resolve --socket=/tmp/socket \\
    --init-file=/tmp/init.sql --innodb-snapshot-isolation=OFF --bind-address=127.0.0.1 --port=$0
"""


class AccountingCluster(Cluster):
    """Every pod has the module, and the state folder `state` as a sidecar would keep it."""

    DAEMONS = (*Cluster.DAEMONS, "slurmdbd", "mariadbd")
    REST_PLUGINS = "slurmctld,slurmdbd"

    def __init__(self, folder, image, cleanup, state):
        super().__init__(folder, image, cleanup, {str(STATE): state})
        self.slurm_table = slurm_table(self.rest_url, self.jwt_key_file)

    def enrol(self, user, account):
        """What an administrator does by hand: the account if it is new, and an association."""
        if not self.run("sacctmgr", "-nP", "show", "account", account):
            self.run("sacctmgr", "-i", "add", "account", account)
        self.run("sacctmgr", "-i", "add", "user", user, f"account={account}")
        self.wait_for_association(user, account)

    def wait_for_association(self, user, account):
        """Until slurmctld has heard of it from slurmdbd."""
        show = ["scontrol", "-o", "show", "assoc_mgr", "flags=assoc"]
        wanted = f"Account={account} UserName={user}("
        wait_for(lambda: wanted in self.run(*show), f"{user}'s association with {account}")

    def _configure(self):
        super()._configure()
        conf = self._authentication() + PRIVATE_DATA + self._filled(SLURMDBD_CONF)
        self._write_secret("slurmdbd.conf", conf.encode())
        for name in [*Cluster.DAEMONS, "slurmdbd"]:
            pod = self.pods[name]
            shutil.copy(BINARY, pod.path(BINARY))
            pod.run(BINARY, "install")
            # A pod's files are in memory.
            pod.path(BINARY).unlink()

    def _slurm_conf(self):
        return super()._slurm_conf() + PRIVATE_DATA + self._filled(ACCOUNTING)

    def _authentication(self):
        return super()._authentication(",use_jwt_client_ids" if self.version >= "26.05" else "")

    def _filled(self, template):
        return template.format(host=socket.gethostname(), **self._ports)

    def _start_daemons(self):
        self._start("mariadbd", "nobody", "sh", "-ec", MARIADB, str(self._ports["mariadbd"]))
        self.pods["slurmdbd"].run("install", "-d", "-o", "slurm", "/run/slurmdbd")
        self._start("slurmdbd", "slurm", "slurmdbd", "-D")
        super()._start_daemons()
