#!/usr/bin/env bash
# Runs one suite in a sandbox of its own, on a binary that is already built.
#
#   suite.sh SUITE [PYTEST_ARGUMENT...]
#   suite.sh --prepare SUITE...           only build and download what the suites need
#
# A suite that needs more than the sandbox has a prepare.sh, which runs on the host and prints one
# HOST:INSIDE line for each folder to mount, read-only. If it has a wrap.sh, that starts the
# sandbox. Exit status 77 means that this machine cannot run the suite.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.."

prepare() {
	[[ ! -e tests/$1/prepare.sh ]] || "tests/$1/prepare.sh"
}

if [[ ${1:?usage: suite.sh SUITE [PYTEST_ARGUMENT...]} == --prepare ]]; then
	tests/labs/root.sh directory >/dev/null
	for suite in "${@:2}"; do prepare "$suite" >/dev/null; done
	exit
fi

folders=$(prepare "$1")
options=()
while read -r folder; do
	[[ -z $folder ]] || options+=(--ro-bind "$folder")
done <<<"$folders"
sandbox=(tests/labs/sandbox.sh)
[[ ! -e tests/$1/wrap.sh ]] || sandbox=("tests/$1/wrap.sh" "${sandbox[@]}")
exec "${sandbox[@]}" "${options[@]}" -- pytest "tests/$1" "${@:2}"
