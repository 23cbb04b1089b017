#!/bin/sh
# dpkg's postinst and rpm's post scriptlet. It wires nothing, and starts nothing that is not running.
set -e
case $1 in abort-*) exit 0 ;; esac

# With DPKG_ROOT, dpkg works on an image, but runs the scriptlets outside it.
# Only the units need the users.
if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers ${DPKG_ROOT:+"--root=$DPKG_ROOT"} whosit.conf
fi

if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
	# Debian's own command asks policy-rc.d first.
	invoke=$(command -v deb-systemd-invoke || echo systemctl)
	systemctl daemon-reload || true
	# The files are in place, so a service that does not come back must not fail the upgrade.
	"$invoke" try-restart whosit-serve.service whosit-nscd.service whosit-slurm-gateway.service \
		whosit-slurm-accounts.service || true
fi
