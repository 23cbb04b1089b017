#!/usr/bin/env bash
# Fetches servers or libraries from conda-forge, and prints a HOST:/labs/NAME line for each, as a
# prepare.sh does.
#
#   servers.sh NAME...
set -euo pipefail
labs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

declare -A versions=([seaweedfs]=4.18 [nginx]=1.31.1 [consul]=1.7.3 [nomad]=1.11.3 [nodejs]=24.16.0
	[libgcc]=16.2.0)

home=$WHOSIT_CACHE/stores
mkdir -p "$home"
exec 9>"$home/lock"
flock 9
for name; do
	package=$name=${versions[$name]}
	if [[ ! -d $home/$package ]]; then
		echo "servers.sh: fetching $package" >&2
		rm -rf "$home/new"
		"$labs/conda.sh" "$home/new" "$package"
		mv "$home/new" "$home/$package"
	fi
	echo "$home/$package:/labs/$name"
done
