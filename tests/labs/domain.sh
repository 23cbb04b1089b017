#!/usr/bin/env bash
# Prints the path of the Active Directory domain hpc.test, provisioning it if need be.
set -euo pipefail

labs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

home=$WHOSIT_CACHE/domains
root=$("$labs/root.sh" directory)
samba=$(dpkg-query --admindir="$root/var/lib/dpkg" --show samba-ad-dc)
digest=$(cat - "$labs/provision_domain.py" <<<"$samba" | sha256sum | cut -c1-12)

mkdir -p "$home"
exec 9>"$home/lock"
flock 9
if [[ ! -d $home/$digest ]]; then
	echo "domain.sh: provisioning hpc.test (log: $home/build.log)" >&2
	rm -rf "$home/new"
	mkdir "$home/new"
	"$labs/sandbox.sh" --bind "$home/new:/out" -- env PYTHONPATH=tests \
		python3 tests/labs/provision_domain.py /out </dev/null >"$home/build.log" 2>&1 || {
		tail -n 30 "$home/build.log" >&2
		echo "domain.sh: could not provision hpc.test" >&2
		exit 1
	}
	rm -rf "$home"/????????????
	mv "$home/new" "$home/$digest"
	echo "domain.sh: provisioned hpc.test in $SECONDS s" >&2
fi
echo "$home/$digest"
