#!/usr/bin/env bash
# Process 1 of a host, in namespaces that host.py has made: runs INIT on a throw-away copy of ROOT.
#
#   boot.sh ROOT EMPTY_FOLDER INIT...
#
# As in a container, INIT sees only its own cgroups, and cannot change the kernel's settings.
set -euo pipefail

mount -t tmpfs -o mode=755 tmpfs "$2"
cd "$2"
mkdir upper work fs
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay fs
cd fs
mount -t proc proc proc
for path in proc/sys proc/sysrq-trigger; do
	[[ ! -e $path ]] || mount --bind -o ro $path $path
done
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
# The sandbox's, which has no disk and no console.
mount --rbind /dev dev
mount --mkdir --bind -o ro /labs/made made

# What sets the labs' roots apart from a real host.
rm usr/sbin/policy-rc.d etc/dpkg/dpkg.cfg.d/99mmdebstrap
: >etc/resolv.conf

touch run/booted
# systemd hands credentials to a service by mounts that propagate. None leaves this namespace.
mount --make-rshared .
mount --move . /
denied=-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-mknod,-wake_alarm,-sys_tty_config
denied+=,-audit_control,-audit_read,-audit_write,-mac_admin,-mac_override
exec setpriv --bounding-set "$denied" chroot . env -i container=lab "${@:3}"
