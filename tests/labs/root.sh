#!/usr/bin/env bash
# Prints the path of the Debian root that roots/NAME.list describes, building it if need be.
#
#   root.sh NAME
#
# A finished root is never changed, because running sandboxes have it as their lower layer.
# A list that has only grown starts from a copy of the last root, so a new package is cheap.
# Any other starts from a copy of the minimal root, if it has that root's suite.
set -euo pipefail

labs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

die() {
	echo "root.sh: $*" >&2
	exit 1
}

# The list without comments or order: "suite=NAME" and the packages, one a line.
recipe() {
	sed -e 's/#.*//' -e 's/^suite */suite=/' "$1" | xargs -n1 | LC_ALL=C sort -u
}

# includes RECIPE OTHER_RECIPE
includes() {
	[[ -z $(LC_ALL=C comm -13 <(echo "$1") <(echo "$2")) ]]
}

# Prints nothing on Ubuntu, where mmdebstrap's own default then applies.
debian_mirror() {
	# shellcheck disable=SC2016 # $(...) is apt's field syntax
	apt-get indextargets --format '$(LABEL)|$(REPO_URI)' 'Created-By: Packages' |
		awk -F'|' '$1 == "Debian" && !seen++ { print $2 }'
}

bootstrap() {
	local suite=$1 root=$2 mirror
	mirror=$(debian_mirror)
	apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)' >"$root.apt" || true
	mmdebstrap --mode=root --variant=apt --aptopt="$root.apt" \
		--keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
		--dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/man/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		"$suite" "$root" ${mirror:+"$mirror"}
}

add_packages() {
	local root=$1
	shift
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
	cp --dereference --remove-destination /etc/resolv.conf /etc/hosts "$root/etc/"
	mount -t proc proc "$root/proc"
	chroot "$root" env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
		${http_proxy:+"http_proxy=$http_proxy"} sh -ec '
		apt-get update
		apt-get install -y --no-install-recommends "$@"
		apt-get clean' - "$@"
}

# Runs in namespaces of its own, so that no mount or process of a build outlives it.
build() {
	local new=$1 start=$2 packages
	if [[ -n $start ]]; then
		cp -a --reflink=auto "$start" "$new/fs"
	else
		bootstrap "$(sed -n 's/^suite=//p' "$new/recipe")" "$new/fs"
	fi
	mapfile -t packages < <(grep -v '^suite=' "$new/recipe")
	add_packages "$new/fs" "${packages[@]}"
}

main() {
	[[ $# == 1 && -f $labs/roots/$1.list ]] || die "usage: root.sh NAME, for a roots/NAME.list"
	((EUID == 0)) || die "needs root"
	local name=$1 home=$WHOSIT_CACHE/roots/$1 wanted digest last old start=
	wanted=$(recipe "$labs/roots/$name.list")
	digest=$(sha256sum <<<"$wanted" | cut -c1-12)

	umask 022
	# The roots hold setuid programs that get no security updates.
	install -d -m 700 "$WHOSIT_CACHE/roots" "$home"
	exec 9>"$home/lock"
	flock 9
	if [[ ! -d $home/$digest ]]; then
		command -v mmdebstrap >/dev/null || die "needs mmdebstrap; scripts/test installs it"
		echo "root.sh: building $name (log: $home/build.log)" >&2
		rm -rf --one-file-system "$home/new"
		mkdir "$home/new"
		echo "$wanted" >"$home/new/recipe"
		last=$(realpath -m "$home/last")
		if [[ -e $last/recipe ]] && includes "$wanted" "$(<"$last/recipe")"; then
			start=$last/fs
		elif [[ $name != minimal ]] && includes "$wanted" "$(recipe "$labs/roots/minimal.list")"; then
			start=$("$labs/root.sh" minimal)
		fi
		setpriv --pdeathsig KILL unshare --mount --pid --fork --kill-child --mount-proc \
			"$labs/root.sh" --build "$home/new" "$start" </dev/null >"$home/build.log" 2>&1 || {
			tail -n 30 "$home/build.log" >&2
			die "could not build $name"
		}
		# The root before this one stays, since a sandbox may still be running on it.
		for old in "$home"/????????????; do
			[[ $old == "$last" ]] || rm -rf --one-file-system "$old"
		done
		mv "$home/new" "$home/$digest"
		ln -sfn "$digest" "$home/last"
		echo "root.sh: built $name in $SECONDS s" >&2
	fi
	echo "$home/$digest/fs"
}

if [[ ${1:-} == --build ]]; then build "$2" "$3"; else main "$@"; fi
