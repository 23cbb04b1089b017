#!/usr/bin/env bash
# Fetches other versions of glibc. tests/labs/suite.sh mounts what this prints.
set -euo pipefail
labs=$(dirname "$0")/../labs

for version in 2.28 2.34 2.39; do
	sysroot=$("$labs/sysroot.sh" $version)
	echo "$sysroot:/labs/glibc-$version"
done
# The newest glibc at hand is that of the newest Slurm's root.
root=$("$labs/root.sh" slurm-forky)
echo "$root:/labs/forky"
