# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What the tests of names need of the host. Source it after tools/vm/images.sh.

# Go 1.24 writes a GNU build ID where the kernel does not look for it, and -B none writes none.
make_go_programs() {
	local go=$1/go/usr/lib/go-1.24 name flags version
	log "Building the Go programs"
	suite_fetch trixie "$1/go" golang-1.24-go golang-1.24-src
	for name in go_id go_no_id; do
		flags=
		[[ $name == go_id ]] || flags='-B none'
		for version in v1 v2; do
			sed "s/HOT/${name}_$version/" "$TOP/tests/system/names/spin.go" >"$1/go/main.go"
			GOROOT=$go GOCACHE=$1/go/cache GOTOOLCHAIN=local GOPROXY=off CGO_ENABLED=0 HOME=$1/go \
				"$go/bin/go" build -ldflags "-w $flags" -o "$1/${name}_$version" "$1/go/main.go"
		done
	done
	rm -rf "$1/go"
}

get_go_programs() {
	get "go-programs-$(digest <"$TOP/tests/system/names/spin.go")" make_go_programs
}

# Installing hotspot would bring much of KDE, and its parser needs none of that.
make_perfparser() {
	log "Fetching hotspot's perfparser"
	suite_fetch bookworm "$1" hotspot
	suite_unpack bookworm "$1" libqt5network5 libdw1
	cat >"$1/perfparser" <<-'EOF'
		#!/bin/sh
		lib=${0%/*}/usr/lib/x86_64-linux-gnu
		exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$lib/libexec/hotspot-perfparser" "$@"
	EOF
	chmod +x "$1/perfparser"
}

# Holds the program `perfparser`.
get_perfparser() {
	get perfparser make_perfparser
}

make_debuginfod() {
	log "Fetching debuginfod"
	suite_fetch bookworm "$1" debuginfod
}

# Holds usr/bin/debuginfod. Installing it on the host would point every shell at Debian's server.
get_debuginfod() {
	get debuginfod make_debuginfod
}

# prepare_names DIR: fills the directory that a guest gets as /mnt/share.
prepare_names() {
	local programs
	programs=$(get_go_programs)
	cp -r "$programs" "$1/go"
}

# check_bundles DIR KERNEL: checks what the guest has left there, and prints TAP for tools/vm/tally.awk.
check_bundles() {
	local perf perfparser status=0
	need_packages jq zstd
	perf=$(get_perf "$2")
	perfparser=$(get_perfparser)
	echo "@begin names-on-host"
	SECONDS=0
	"$TOP/tests/system/names/on-host" "$1" "$perf/perf" "$perfparser/perfparser" 2>&1 || status=$?
	echo "@end $status $SECONDS"
}

# Debian 12's programs as they ship: Lua is stripped and has a debug package, and age is a stripped PIE in Go.
make_debian_programs() {
	log "Fetching programs from Debian"
	suite_fetch bookworm "$1" age liblua5.4-0-dbg lua5.4
}

# Most of these have no build ID.
make_conda_programs() {
	log "Fetching programs from conda-forge"
	quietly env MAMBA_ROOT_PREFIX="$1/mamba" micromamba create -y -p "$1/env" -c conda-forge --override-channels \
		go-nocgo lua ninja 'python>=3.12'
	rm -rf "$1/mamba"
}

# make_go_variants DIR GO: the ways of linking that move Go's table or its code. One carries another as data.
make_go_variants() {
	log "Building programs with $("$2" version)"
	mkdir "$1/work"
	cd "$1/work" || return
	export GOCACHE=$PWD/cache GOTOOLCHAIN=local GOPROXY=off HOME=$PWD CC=gcc
	echo 'package main; func main() { println() }' >plain.go
	cat >mixed.go <<-'EOF'
		package main
		// int in_c(void) { return 1; }
		import "C"
		import _ "embed"
		//go:embed carried
		var carried []byte
		func main() { println(C.in_c(), carried[len(carried)-1]) }
	EOF
	CGO_ENABLED=1 "$2" build -buildmode=pie -o carried plain.go
	CGO_ENABLED=1 "$2" build -buildmode=pie -ldflags='-w -linkmode=external' -o ../cgo-pie mixed.go
	CGO_ENABLED=0 GOARCH=386 "$2" build -ldflags=-w -o ../386 plain.go
	mv carried ../pie
	rm -rf "$1/work"
}

# Sets what tests/host/programs.py and test_symbols.py read. Without micromamba, conda-forge's are skipped.
export_real_programs() {
	need_packages binutils default-jdk-headless golang-go libreadline-dev nodejs xz-utils
	DEBIAN_PROGRAMS=$(get debian-programs make_debian_programs)
	GO_VARIANTS=$(get go-variants-debian make_go_variants /usr/bin/go)
	CONDA_PROGRAMS=
	if command -v micromamba >/dev/null; then
		CONDA_PROGRAMS=$(get conda-programs make_conda_programs)/env
		GO_VARIANTS+=:$(get go-variants-newest make_go_variants "$CONDA_PROGRAMS/go/bin/go")
	fi
	PERF_6_12=$(get_perf 6.12)/perf
	export CONDA_PROGRAMS DEBIAN_PROGRAMS GO_VARIANTS PERF_6_12
}
