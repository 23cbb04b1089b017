#!/usr/bin/env bash
# Fetches Helm 3; the kube suite runs Helm 4. tests/labs/suite.sh mounts what this prints.
set -euo pipefail
labs=$(dirname "$0")/../labs
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

version=3.19.0
home=$WHOSIT_CACHE/helm

mkdir -p "$home"
(
	flock 9
	[[ ! -d $home/$version ]] || exit 0
	rm -rf "$home/new"
	"$labs/conda.sh" "$home/new" kubernetes-helm=$version
	mv "$home/new" "$home/$version"
) 9>"$home/lock"
echo "$home/$version:/labs/helm"
