# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# The parts of a guest. Each get_* function prints a cached directory, which it fills on first use.

# shellcheck source=tools/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

VIRTME_VERSION=1.41

# get NAME FUNCTION [ARG...]
get() {
	local dir
	[[ $(uname -m) == x86_64 ]] || die "the guests and their tools need an x86-64 host; meson test works on any"
	dir=$CACHE/$1-$(declare -f "$2" | digest)
	cached "$dir" "${@:2}"
	echo "$dir"
}

make_virtme() {
	log "Installing virtme-ng $VIRTME_VERSION"
	need_packages python3-pip
	# Its dependencies serve only the front end, which we do not use.
	quietly /usr/bin/python3 -m pip install --no-deps --target "$1" "virtme-ng==$VIRTME_VERSION"
}

get_virtme() {
	get "virtme-ng-$VIRTME_VERSION" make_virtme
}

make_qemu() {
	log "Fetching QEMU"
	suite_unpack trixie "$1" "$2"
	cat >"$1/qemu" <<-'EOF'
		#!/bin/sh
		usr=${0%/*}/usr
		lib=$usr/lib/x86_64-linux-gnu
		exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$usr/bin/qemu-system-$MACHINE" \
			-L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
	EOF
	chmod +x "$1/qemu"
}

# FAMILY: x86 or arm. Holds the program `qemu`, which emulates $MACHINE.
# Debian 12's QEMU lets one CPU run stale code that another has patched, which panics the guest.
get_qemu() {
	DEB_ARCH=amd64 get "qemu/$1" make_qemu "qemu-system-$1"
}

# Configuring foreign packages would need an emulator registered with the host's kernel, so they are
# only unpacked. That is enough for systemd, perf and the selftests.
unpack_foreign_root() {
	suite_unpack "$2" "$1/tree" '?essential' linux-perf mawk "${@:3}"
	cp "$1/tree/usr/share/base-passwd/passwd.master" "$1/tree/etc/passwd"
	cp "$1/tree/usr/share/base-passwd/group.master" "$1/tree/etc/group"
	ln -s mawk "$1/tree/usr/bin/awk"
	mkdir -p "$1/tree/mnt"
	tar -cf "$1/root.tar" -C "$1/tree" --owner=0 --group=0 .
	rm -r "$1/tree"
}

bootstrap_root() {
	need_packages mmdebstrap uidmap
	suite_sources "$2" | with_progress mmdebstrap --variant=apt --include="${*:3}" \
		--dpkgopt='path-exclude=/usr/share/locale/*' "$2" "$1/root.tar" -
}

make_root() {
	local dir=$1 release=$2
	local packages=(
		systemd-sysv dbus init-system-helpers kmod procps util-linux-extra e2fsprogs jq socat
		libarchive13 libbpf1 libcap2 libdw1 libjson-c5 libmicrohttpd12 libsmartcols1 libsodium23 libsqlite3-0
		libdeflate0 libprotobuf-c1 libzstd1
	)
	# The other roots run only the package test and the selftests.
	if [[ $release-$DEB_ARCH == trixie-amd64 ]]; then
		packages+=(binutils bpftool bpftrace btrfs-progs crun curl debuginfod fuse3 strace xfsprogs zstd)
	fi

	log "Making a Debian $release root for the guest"
	need_packages fakeroot e2fsprogs
	if [[ $DEB_ARCH == amd64 ]]; then
		bootstrap_root "$dir" "$release" "${packages[@]}"
	else
		packages=("${packages[@]/libarchive13/libarchive13t64}")
		packages=("${packages[@]/libdw1/libdw1t64}")
		unpack_foreign_root "$dir" "$release" "${packages[@]/libmicrohttpd12/libmicrohttpd12t64}"
	fi
	# shellcheck disable=SC2016
	quietly fakeroot sh -ec 'cd "$1"; mkdir tree; tar -xf root.tar -C tree --exclude="./dev/*"
		mke2fs -t ext4 -O ^has_journal,^metadata_csum -d tree disk 4G; rm -rf tree root.tar' - "$dir"
}

# RELEASE. Holds `disk`, an ext4 image.
get_root() {
	get "root/$1-$DEB_ARCH" make_root "$1"
}

# Emulation is slow at unpacking, so the host does it. The boot header says where the payload is.
unpack_bzimage() {
	local sectors offset length unpack=xz
	sectors=$(od -An -tu1 -j 497 -N1 "$1")
	read -r offset length < <(od -An -tu4 -j 584 -N8 "$1")
	offset=$(((sectors + 1) * 512 + offset))
	[[ $(od -An -tx1 -j "$offset" -N1 "$1") == *fd ]] || unpack=zstd
	dd if="$1" iflag=skip_bytes,count_bytes skip="$offset" count=$((length - 4)) bs=1M status=none | "$unpack" -dc
}

make_kernel() {
	local dir=$1 suite meta=linux-image-$DEB_ARCH image packages release module
	local modules=(9p 9pnet_virtio virtio_pci virtio_mmio virtio_blk virtio_console crc32c_generic ext4 btrfs fuse loop overlay xfs)
	suite=$(kernel_suite "$2")
	[[ $2 != 6.12 ]] || meta=linux-image-6.12-$DEB_ARCH
	image=$(suite_depends "$suite" "$meta")
	release=${image#linux-image-}
	# Newer kernels are split into several packages.
	mapfile -t packages < <(suite_apt "$suite" apt-cache depends --important "$image" | awk -v release="$release" 'index($2, release) { print $2 }')

	log "Fetching Linux $release"
	need_packages kmod xz-utils zstd
	suite_fetch "$suite" "$dir/all" "$image" "${packages[@]}"

	mkdir "$dir/boot"
	image=$(find "$dir/all" -type f -name 'vmlinuz*' -print -quit)
	if [[ $DEB_ARCH == amd64 ]]; then unpack_bzimage "$image"; else cat "$image"; fi >"$dir/boot/vmlinuz-$release"

	depmod -b "$dir/all" "$release"
	mkdir -p "$dir/lib/modules/$release"
	cp "$dir/all/lib/modules/$release"/modules.{builtin,builtin.modinfo,order} "$dir/lib/modules/$release"
	for module in "${modules[@]}"; do
		modprobe -C /dev/null -d "$dir/all" -S "$release" --show-depends --quiet "$module" || true
	done | awk '$1 == "insmod" { print $2 }' | sort -u | xargs cp -t "$dir/lib/modules/$release"
	find "$dir/lib" -name '*.xz' -exec xz -d {} +
	depmod -b "$dir" "$release"
	rm -r "$dir/all"
}

# NAME. Holds boot/vmlinuz-RELEASE and lib/modules/RELEASE.
get_kernel() {
	get "kernel/$1-$DEB_ARCH" make_kernel "$1"
}

make_perf() {
	local dir=$1 all=$1/all suite library
	suite=$(kernel_suite "$2")
	[[ $2 != 6.12 ]] || suite=trixie

	log "Fetching perf $2"
	need_packages patchelf e2fsprogs
	mkdir -p "$dir"/{tree/bin,tree/lib,libc}
	suite_unpack "$suite" "$all" linux-perf
	cp "$all/usr/bin/perf" "$dir/tree/bin"
	all=$all/usr/lib/x86_64-linux-gnu
	for library in $("$all/ld-linux-x86-64.so.2" --library-path "$all" --list "$dir/tree/bin/perf" | awk '$2 == "=>" { print $3 }'); do
		case ${library##*/} in
		libc.so.* | libm.so.* | ld-linux*) cp "$library" "$dir/libc" ;;
		*) cp "$library" "$dir/tree/lib" ;;
		esac
	done
	# shellcheck disable=SC2016 # the loader expands it
	patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$dir/tree/bin/perf"
	quietly mke2fs -t ext4 -O ^has_journal,^metadata_csum -d "$dir/tree" "$dir/disk" 1G

	# The host's C library may be too old. The loader is named perf, as the process will be.
	cp "$all/ld-linux-x86-64.so.2" "$dir/libc/perf"
	cat >"$dir/perf" <<-'EOF'
		#!/bin/sh
		exec "${0%/*}/libc/perf" --library-path "${0%/*}/libc" "${0%/*}/tree/bin/perf" "$@"
	EOF
	chmod +x "$dir/perf"
	rm -r "$dir/all"
}

# NAME. Holds `disk` for the guest and the program `perf` for the host.
get_perf() {
	get "perf/$1" make_perf "$1"
}

make_prometheus() {
	log "Fetching Prometheus"
	suite_fetch bookworm "$1" prometheus
}

# Installing it on the host would start a server.
get_prometheus() {
	get prometheus make_prometheus
}

make_busybox() {
	suite_fetch bookworm "$1" busybox-static
}

# Holds bin/busybox, for the guest's architecture.
get_busybox() {
	get "busybox-$DEB_ARCH" make_busybox
}
