# shellcheck shell=bash
# Sourced: names the folder that holds everything the tests download or build.
export WHOSIT_CACHE=${WHOSIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/whosit}
mkdir -p "$WHOSIT_CACHE"
WHOSIT_CACHE=$(realpath "$WHOSIT_CACHE")
