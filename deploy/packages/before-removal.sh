#!/bin/sh
# dpkg's prerm and rpm's preun scriptlet. If this fails, the package stays.
set -e
case $1 in remove | 0) ;; *) exit 0 ;; esac

# With DPKG_ROOT, dpkg works on an image but runs this outside it, where nothing may change.
if ! changes=$("$DPKG_ROOT/usr/bin/whosit" uninstall --root "${DPKG_ROOT:-/}"); then
	echo "whosit: the package stays, since this machine may still depend on its files" >&2
	exit 1
fi
echo "$changes" | grep -v '^nothing to do' || true

set -- whosit-sync.timer whosit-sync.service whosit-serve.service whosit-nscd.service \
	whosit-slurm-gateway.service whosit-slurm-accounts.service
if command -v systemctl >/dev/null; then
	systemctl ${DPKG_ROOT:+"--root=$DPKG_ROOT"} --quiet --no-reload disable "$@" || true
fi
if [ -n "$DPKG_ROOT" ] || [ ! -d /run/systemd/system ]; then exit 0; fi
systemctl stop "$@" || true

# A running sshd still names the key command. With a bad config, a reload would end it.
case $changes in *" /etc/ssh/"*) ;; *) exit 0 ;; esac
for unit in ssh.service sshd.service; do
	systemctl --quiet is-active $unit || continue
	if ! /usr/sbin/sshd -t || ! systemctl reload $unit; then
		echo "whosit: reload sshd yourself" >&2
	fi
	break
done
