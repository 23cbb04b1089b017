#!/usr/bin/env bash
# The hosts that whosit is installed on, glibc 2.28, the OIDC provider, and what build.sh has made.
# tests/labs/suite.sh mounts what this prints.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
labs=$checkout/tests/labs

for name in minimal packages slurm-trixie; do
	root=$("$labs/root.sh" $name)
	echo "$root:/labs/roots/$name"
done
sysroot=$("$labs/sysroot.sh" 2.28)
echo "$sysroot:/labs/glibc-2.28"
# The sysroot has no libgcc_s, and Debian's needs a newer glibc.
"$labs/servers.sh" libgcc
"$checkout/tests/gateway/prepare.sh"

binary=${WHOSIT_BIN:-$checkout/target/release/whosit}
echo "${binary%/*}/packages-suite:/labs/made"
