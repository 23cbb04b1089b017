#!/usr/bin/env bash
# Runs a command in new cgroups. Exits with 77 on a machine that cannot run systemd in them.
#
#   wrap.sh COMMAND...
set -euo pipefail

if ! findmnt -t cgroup2 >/dev/null; then
	echo "wrap.sh: systemd cannot run here: cgroup v2 is not mounted" >&2
	exit 77
fi
exec "$(dirname "$0")/../labs/cgroups.sh" "$@"
