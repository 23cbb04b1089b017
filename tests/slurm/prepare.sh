#!/usr/bin/env bash
# Builds a root for each version of Slurm, and provisions the Active Directory domain.
# tests/labs/suite.sh mounts what this prints.
set -euo pipefail

for name in slurm-trixie slurm-forky; do
	root=$("$(dirname "$0")/../labs/root.sh" $name)
	echo "$root:/labs/$name"
done
"$(dirname "$0")/../ad/prepare.sh"
