#!/usr/bin/env bash
# Fetches OpenTofu and two providers. tests/labs/suite.sh mounts what this prints.
set -euo pipefail
labs=$(dirname "$0")/../labs
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

tofu=1.11.5 google=7.33.0 time=0.14.0
home=$WHOSIT_CACHE/opentofu
lab=$home/$tofu-$google-$time

mkdir -p "$home"
exec 9>"$home/lock"
flock 9
if [[ ! -d $lab ]]; then
	echo "prepare.sh: fetching OpenTofu $tofu" >&2
	rm -rf "$home/new"
	"$labs/conda.sh" "$home/new" opentofu=$tofu \
		terraform-provider-google=$google terraform-provider-time=$time
	# The providers are packed for Terraform, and OpenTofu looks under its own registry's name.
	mv "$home"/new/plugins/registry.{terraform.io,opentofu.org}
	mv "$home/new" "$lab"
fi
echo "$lab:/labs/opentofu"
