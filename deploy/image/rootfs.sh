#!/usr/bin/env bash
# Fills a new folder with the image's files: a binary, the libraries that it needs, and the CAs.
# They are taken from this machine, which must be Debian or Ubuntu and able to run the binary.
#
#   rootfs.sh BINARY FOLDER [NOTICES]
#
# An image that is handed on needs NOTICES, a file of what deploy/packages/notices.py prints.
set -euo pipefail
umask 022

fail() {
	echo "rootfs.sh: $1" >&2
	exit 1
}

(($# == 2 || $# == 3)) || fail "usage: rootfs.sh BINARY FOLDER [NOTICES]"
binary=$1 root=$2 notices=${3:-}
[[ $("$binary" --version 2>/dev/null) == "whosit "* ]] ||
	fail "$binary is not a whosit that runs here; make one with \`cargo build --release\`"

# whosit loads this one only when a source binds with Kerberos, so ldd does not list it.
gssapi=$(/sbin/ldconfig -p | awk '$1 == "libgssapi_krb5.so.2" && !seen++ { print $NF }')
[[ -n $gssapi ]] || fail "there is no libgssapi_krb5.so.2; install libgssapi-krb5-2"
authorities=/etc/ssl/certs/ca-certificates.crt
[[ -s $authorities ]] || fail "there is no $authorities; install ca-certificates"

mapfile -t libraries < <(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "$binary" "$gssapi" |
	sed -nE 's|^\t(.* => )?(/.*) \(0x[0-9a-f]+\)$|\2|p' | sort -u)
libraries+=("$gssapi")
# Before glibc 2.34 these are not part of libc itself.
for service in files dns; do
	module=$(dirname "$gssapi")/libnss_$service.so.2
	[[ ! -e $module ]] || libraries+=("$module")
done

mkdir "$root"
mkdir -p "$root"/{etc/whosit,var/lib/whosit,var/lib/dpkg/status.d}
install -d -m 1777 "$root/tmp"
install -D -m 755 "$binary" "$root/usr/local/bin/whosit"
# Outside /etc/ssl/certs, which a site's own CA may be mounted over.
install -D -m 644 "$authorities" "$root/etc/ssl/cert.pem"
mkdir "$root/etc/ssl/certs"
ln -s ../cert.pem "$root$authorities"
# Kubernetes keeps a mounted folder up to date, but not a mounted file.
ln -s sssd/krb5.conf sssd/krb5.keytab "$root/etc"
install -D -m 644 /etc/os-release "$root/etc/os-release"
install -D -m 644 "$(dirname "$0")/../../LICENSE" "$root/usr/share/doc/whosit/copyright"
[[ -z $notices ]] || install -m 644 "$notices" "$root/usr/share/doc/whosit/THIRD-PARTY"
for library in "${libraries[@]}"; do
	install -D -m 755 "$library" "$root$library"
done

# Each package's licence, and its version where vulnerability scanners look for it. dpkg may know
# a library under /lib or under /usr/lib.
owners() {
	local library
	for library in "${libraries[@]}"; do
		library=$(realpath "$library")
		dpkg-query --search "$library" 2>/dev/null || dpkg-query --search "${library#/usr}"
	done
}
packages=$(owners | grep -v '^diversion ' | sed 's/: .*//' | sort -u)
for package in ca-certificates $packages; do
	name=${package%:*}
	dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$name"
	install -D -m 644 "/usr/share/doc/$name/copyright" "$root/usr/share/doc/$name/copyright"
done

# No other account, or an sssd.conf that proxies these files would publish it.
echo 'root:*:0:0::/:/sbin/nologin' >"$root/etc/passwd"
echo 'root:*:0:' >"$root/etc/group"
printf '%s\n' 'passwd: files' 'group: files' 'hosts: files dns' >"$root/etc/nsswitch.conf"
# An sssd.conf with allowed_shells or vetoed_shells replaces each shell that is not listed here.
printf '%s\n' {,/usr}/bin/{sh,bash} >"$root/etc/shells"
