#!/usr/bin/env bash
# Makes what the suite installs, in a folder beside the binary that scripts/build has made.
#
#   build.sh [packages|cargo]...
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.."

binary=${WHOSIT_BIN:-$PWD/target/release/whosit}
made=${binary%/*}/packages-suite
work=$(mktemp -d "${binary%/*}/../packages-suite.XXXXXX")
# Cargo keeps copies of the clone, under its name.
trap 'rm -rf "$work" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/whosit-suite-clone-*' EXIT

packages() {
	scripts/package --binary "$binary" --out "$made/packages/new"
	# An older release, in which every ELF file differs: by a section's name, which no loader reads.
	LC_ALL=C sed 's/\.shstrtab/.shstrtaB/g' "$binary" >"$work/older"
	chmod +x "$work/older"
	scripts/package --binary "$work/older" --revision 0 --out "$made/packages/old" deb rpm
}

# The README's command. To take a minute and not ten, it finds the dependencies compiled in a copy
# of the target folder, and leaves whosit's own crates unoptimised.
cargo() {
	local clone=$work/whosit-suite-clone quick=() name
	. scripts/portable.sh
	git -c advice.detachedHead=false -c init.defaultBranch=main clone --quiet . "$clone"
	mkdir -p "$work/target/release"
	cp -a --reflink=auto "${binary%/*}"/{.fingerprint,build,deps} "$work/target/release"
	for name in $(command cargo tree --locked -p whosit -e normal --prefix none | grep -o '^whosit[^ ]*' | sort -u); do
		quick+=(--config "profile.release.package.$name.opt-level=0")
	done
	command cargo install --quiet --locked --git "file://$(realpath "$clone")" whosit \
		--root "$made/cargo" --target-dir "$work/target" "${quick[@]}"
}

(($#)) || set -- packages cargo
for part; do
	rm -rf "${made:?}/$part"
	"$part" >/dev/null
done
