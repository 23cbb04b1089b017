#!/usr/bin/env bash
# Installs packages of the conda-forge channel in a new folder.
#
#   conda.sh PREFIX PACKAGE...
set -euo pipefail

labs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

prefix=${1:?usage: conda.sh PREFIX PACKAGE...}
downloads=$prefix.packages
trap 'rm -rf "$downloads"' EXIT
if command -v micromamba >/dev/null; then
	micromamba create --quiet --yes --root-prefix "$downloads" --prefix "$prefix" \
		--override-channels --channel conda-forge "${@:2}" >&2
else
	"$WHOSIT_CACHE/venv/bin/python" "$labs/conda_install.py" "$prefix" "$downloads" "${@:2}" >&2
fi
