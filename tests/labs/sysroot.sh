#!/usr/bin/env bash
# Prints the path of a version of glibc, with its headers, fetching it if need be.
#
#   sysroot.sh VERSION
#
# The source is the sysroot package of the conda-forge channel, which repacks Enterprise Linux's.
set -euo pipefail

labs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

version=${1:?usage: sysroot.sh VERSION}
home=$WHOSIT_CACHE/sysroots
machine=$(uname -m)
package="sysroot_linux-${machine/x86_64/64}=$version"

# scripts/build asks as a user, who cannot take a lock that root has made.
[[ ! -d $home/$version ]] || exec echo "$home/$version"
mkdir -p "$home"
exec 9>"$home/lock"
flock 9
if [[ ! -d $home/$version ]]; then
	echo "sysroot.sh: fetching glibc $version" >&2
	rm -rf "$home/new"
	"$labs/conda.sh" "$home/new" "$package"
	sysroot=$home/new/$machine-conda-linux-gnu/sysroot
	# Locales are nine tenths of the package.
	rm -rf "${sysroot:?}"/{usr/share,usr/lib/locale,lib64/locale}
	mv "$sysroot" "$home/$version"
	rm -rf "$home/new"
fi
echo "$home/$version"
