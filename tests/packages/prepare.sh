#!/usr/bin/env bash
# The hosts that whosit is installed on, glibc 2.28, and what build.sh has made.
# tests/labs/suite.sh mounts what this prints.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
labs=$checkout/tests/labs

for name in minimal packages; do
	root=$("$labs/root.sh" $name)
	echo "$root:/labs/roots/$name"
done
sysroot=$("$labs/sysroot.sh" 2.28)
echo "$sysroot:/labs/glibc-2.28"
# The sysroot has no libgcc_s, and Debian's needs a newer glibc.
"$labs/servers.sh" libgcc

binary=${WHOSIT_BIN:-$checkout/target/release/whosit}
echo "${binary%/*}/packages-suite:/labs/made"
