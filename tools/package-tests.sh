# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# The parts of tools/test that try the product as others build and install it. $work is theirs to fill.
: "${work=}"

# The same files under a higher version.
make_upgrade() {
	dpkg-deb --raw-extract "$1" "$work/upgrade"
	sed -i 's/^Version: .*/&+1/' "$work/upgrade/DEBIAN/control"
	dpkg-deb --root-owner-group --build "$work/upgrade" "$2" >/dev/null
}

test_package() {
	local deb share=$work/share
	mkdir "$share"
	deb=$(DEB_BUILD_OPTIONS=nocheck "$TOP/tools/build-deb" "$work/deb")
	count_pass "the package builds, and lintian finds no error"
	cp "$deb" "$share/first.deb"
	make_upgrade "$deb" "$share/second.deb"

	log "Installing it on Debian 12"
	test_in_guest 6.1 --kernel 6.1 --root bookworm --no-install --share "$share" -- \
		tools/vm/guest/run-tests /mnt/src/tests/system/package/deb.test &
	log "Building buildidctl alone"
	test_command "buildidctl builds without clang, libbpf and systemd" build_alone
	wait
	test_tarball x86_64 6.1 --kernel 6.1 --root bookworm
}

# Their headers and libraries are installed, so the compiler's records must show that none was used.
build_alone() {
	local needs
	meson setup -Dwerror=true -Ddaemon=disabled -Doptimization=0 -Ddebug=false "$work/alone" "$TOP" &&
		ninja -C "$work/alone" && "$work/alone/cli/buildidctl" --version &&
		needs=$(ninja -C "$work/alone" -t deps && ninja -C "$work/alone" -t commands) &&
		! grep -E '/include/(bpf|systemd)/|lib(bpf|systemd)\.|\bclang |bpftool' <<<"$needs"
}

# test_tarball ARCH LABEL VM-OPTION...
test_tarball() {
	"$TOP/tools/release" "$1" >/dev/null
	test_in_guest "$2" "${@:3}" --no-install --share "$TOP/build/release" -- \
		tools/vm/guest/run-tests /mnt/src/tests/system/package/tarball.test
}

# in_new_system RELEASE SCRIPT [MMDEBSTRAP-OPTION...]: runs SCRIPT in /source of a throwaway system.
in_new_system() {
	need_packages mmdebstrap uidmap
	[[ -d $work/source ]] || copy_source "$work/source"
	echo "$2" >"$work/script"
	tar -cf "$work/source.tar" -C "$work" source script
	# shellcheck disable=SC2016 # mmdebstrap expands $1
	suite_sources "$1" | mmdebstrap --variant=apt --dpkgopt=force-unsafe-io --aptopt='APT::Install-Recommends "no"' \
		--customize-hook="tar-in $work/source.tar /" --customize-hook='chroot "$1" env -C /source sh -ex /script' \
		"${@:3}" "$1" /dev/null -
}

test_distros() {
	local release
	for release in bookworm trixie; do
		log "Building on a new Debian $release"
		# shellcheck disable=SC2016 # expanded in there
		test_command "$release: gcc and clang build without warnings, the unit tests pass, and the package builds" \
			in_new_system "$release" 'apt-get -y build-dep .
			for cc in gcc clang; do
				CC=$cc meson setup -Dwerror=true /$cc
				meson compile -C /$cc
				meson test -C /$cc --print-errorlogs --suite unit
			done
			DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage --build=binary --no-sign'
	done
}

test_arm64() {
	log "Cross-building for arm64"
	mkdir "$work/share"
	quietly in_new_system bookworm 'dpkg --add-architecture arm64
		apt-get update
		apt-get -y install crossbuild-essential-arm64
		apt-get -y build-dep -a arm64 .
		meson env2mfile --cross --debarch arm64 -o /arm64.ini
		meson setup --cross-file /arm64.ini -Dwerror=true /build
		meson install -C /build --destdir /out/root
		cp /build/tests/bpf/selftests /out' --customize-hook="sync-out /out $work/share"

	DEB_ARCH=arm64 test_in_guest 6.12-arm64 --no-install --share "$work/share" -- \
		'cp -r /mnt/share/root/. / && systemd-sysusers && systemctl daemon-reload &&
		tools/vm/guest/run-tests /mnt/share/selftests'
	DEB_ARCH=arm64 test_in_guest 6.1-arm64 --kernel 6.1 --no-install --share "$work/share" -- \
		'cp -r /mnt/share/root/. / && tools/vm/guest/run-tests /mnt/src/tests/system/package/no-trampolines.test'
	DEB_ARCH=arm64 test_tarball aarch64 6.12-arm64
}
