#!/bin/sh
# dpkg's postrm and rpm's postun scriptlet.
set -e
case $1 in remove | purge | 0) ;; *) exit 0 ;; esac

if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
# Without the record of ids, a later whosit could give one person's files to another.
if [ "$1" != remove ] && [ -d "$DPKG_ROOT/var/lib/whosit" ]; then
	echo "whosit: /var/lib/whosit stays, with the record of ids and any password hashes" >&2
fi
