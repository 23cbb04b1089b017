#!/usr/bin/env bash
# Runs a command in new cgroups, which it sees as the root ones, and removes them afterwards.
# Exits with 77 on a machine that does not allow that.
#
#   cgroups.sh COMMAND...
set -euo pipefail

cannot() {
	echo "cgroups.sh: $*" >&2
	exit 77
}

# In cgroup v2, only a cgroup with no processes of its own gives controllers to its children.
delegating_ancestor() {
	local folder=$1
	until grep -w cpu "$folder/cgroup.subtree_control" | grep -qw memory; do
		[[ $folder != /sys/fs/cgroup ]] || cannot "no cgroup hands on the cpu and memory controllers"
		folder=${folder%/*}
	done
	echo "$folder"
}

# One folder for each hierarchy. Under the caller's cgroup, its limits hold for the pods too.
parents() {
	local controllers path mount
	while IFS=: read -r _ controllers path; do
		if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
			[[ -n $controllers ]] || delegating_ancestor "/sys/fs/cgroup${path%/}"
		elif [[ -n $controllers ]]; then
			mount=$(findmnt -nf -t cgroup -O "$controllers" -o TARGET) ||
				cannot "the cgroup hierarchy $controllers is not mounted"
			echo "$mount${path%/}"
		elif mount=$(findmnt -nf -t cgroup2 -o TARGET); then
			echo "$mount${path%/}"
		fi
	done </proc/self/cgroup
}

create() {
	local file
	mkdir "$1" || cannot "cannot make a cgroup"
	cgroups+=("$1")
	# A new cpuset of cgroup v1 takes no process until it has CPUs and memory.
	for file in cpuset.cpus cpuset.mems; do
		[[ ! -e $1/tasks || ! -e $1/$file ]] || cat "$1/../$file" >"$1/$file"
	done
}

remove() {
	local cgroup deadline=$((SECONDS + 60))
	for cgroup in "${cgroups[@]}"; do
		until find "$cgroup" -depth -type d -delete 2>/dev/null; do
			((SECONDS < deadline)) || { echo "cgroups.sh: $cgroup is still in use" >&2 && exit 1; }
			# runc freezes a container for a moment, and a frozen process cannot die.
			find "${cgroups[@]}" -name freezer.state -exec sh -c 'echo THAWED >"$1"' - {} \; 2>/dev/null || true
			find "$cgroup" -name cgroup.procs -exec xargs -r -a {} kill -KILL \; 2>/dev/null || true
			sleep 0.1
		done
	done
}

cgroups=()
trap remove EXIT
folders=$(parents)
while read -r folder; do create "$folder/whosit-lab-$$"; done <<<"$folders"
(
	for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
	exec setpriv --pdeathsig KILL unshare --cgroup "$@"
)
