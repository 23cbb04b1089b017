#!/usr/bin/env bash
# Runs a command as root on a throw-away copy of the "directory" root.
#
#   sandbox.sh [--bind HOST:INSIDE]... [--ro-bind HOST:INSIDE]... [--] COMMAND...
#
# The sandbox has its own mounts, processes, IPC, host name and network (loopback only), and its
# writes go to memory. The checkout is at /src, read-only, and ${WHOSIT_BIN:-target/release/whosit}
# is at /usr/local/bin/whosit. The exit status is the command's, and nothing outlives it.
set -euo pipefail

labs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=$(realpath "$labs/../..")
# shellcheck source=tests/labs/cache.sh
. "$labs/cache.sh"

die() {
	echo "sandbox.sh: $*" >&2
	exit 125
}

# bind MODE HOST INSIDE
bind() {
	if [[ -d $2 ]]; then mkdir -p "$fs$3"; else install -D /dev/null "$fs$3"; fi
	mount --bind -o "$1" "$2" "$fs$3"
}

mount_root() {
	local scratch=$WHOSIT_CACHE/roots/mnt
	fs=$scratch/fs
	mkdir -p "$scratch"
	mount -t tmpfs -o mode=755 tmpfs "$scratch"
	mkdir "$scratch"/{lower,upper,work,fs}
	mount --bind -o ro "$1" "$scratch/lower"
	# Relative paths, because overlayfs splits its options at commas and colons.
	(cd "$scratch" && mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay fs)
	mount -t proc proc "$fs/proc"
	mount -t sysfs -o ro sysfs "$fs/sys"
	mount -t tmpfs -o mode=755 tmpfs "$fs/run"
	mount -t tmpfs -o mode=1777 tmpfs "$fs/tmp"
}

mount_dev() {
	local device
	mount -t tmpfs -o mode=755 tmpfs "$fs/dev"
	for device in null zero full random urandom tty; do bind rw "/dev/$device" "/dev/$device"; done
	mkdir "$fs/dev/pts"
	mkdir -m 1777 "$fs/dev/shm"
	mount -t devpts -o newinstance,ptmxmode=666,mode=620 devpts "$fs/dev/pts"
	ln -s pts/ptmx "$fs/dev/ptmx"
	ln -s /proc/self/fd "$fs/dev/fd"
	ln -s fd/0 "$fs/dev/stdin"
	ln -s fd/1 "$fs/dev/stdout"
	ln -s fd/2 "$fs/dev/stderr"
}

write_etc() {
	printf '%s: files\n' passwd group shadow gshadow hosts services >"$fs/etc/nsswitch.conf"
	printf '%s\n' '127.0.0.1 localhost sandbox' '::1 localhost' >"$fs/etc/hosts"
	: >"$fs/etc/resolv.conf"
	# The suites rewrite /etc, so they refuse to run where this file is missing.
	touch "$fs/etc/whosit-sandbox"
}

# Process 1 of the sandbox.
enter() {
	local binary=${WHOSIT_BIN:-$checkout/target/release/whosit}
	umask 022
	mount_root "$1"
	shift
	mount_dev
	write_etc
	bind ro "$checkout" /src
	# A copy, so that a build on the host cannot change the binary under a running test.
	[[ ! -f $binary ]] || install "$binary" "$fs/usr/local/bin/whosit"
	while [[ ${1:-} == --* ]]; do
		case $1 in
		--bind | --ro-bind)
			[[ ${2:-} == *:/* && -e ${2%:*} ]] || die "$1 takes EXISTING_PATH:/INSIDE"
			bind "$([[ $1 == --bind ]] && echo rw || echo ro)" "${2%:*}" "${2##*:}"
			shift 2
			;;
		--) shift && break ;;
		*) die "unknown option $1" ;;
		esac
	done
	(($#)) || die "no command given"

	# The kernel refuses user namespaces to a process in a chroot.
	cd "$fs"
	pivot_root . .
	hash -r
	export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
	umount --lazy .
	cd /src
	echo sandbox >/proc/sys/kernel/hostname
	ip link set lo up
	# getaddrinfo's AI_ADDRCONFIG does not count 127.0.0.1 as an address.
	ip address add 127.0.0.2/8 dev lo
	# A shell stays as process 1 to reap orphans, and so that the command gets ordinary signals.
	exec env -i PATH="$PATH" HOME=/root LANG=C.UTF-8 TERM="${TERM:-dumb}" ${CI:+"CI=$CI"} \
		PYTHONDONTWRITEBYTECODE=1 bash -c '"$@"; exit' sandbox "$@"
}

if [[ ${1:-} == --enter ]] && (($$ == 1)); then
	enter "${@:2}"
fi
((EUID == 0)) || die "needs root"
root=$("$labs/root.sh" directory)
# unshare ignores SIGTERM, so its life is tied to this script's instead.
setpriv --pdeathsig KILL unshare --mount --net --pid --ipc --uts --fork --kill-child \
	"$labs/sandbox.sh" --enter "$root" "$@"
