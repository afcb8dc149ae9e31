# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What the host's scripts share: messages, the cache, packages from any Debian suite, and the build.

set -euo pipefail
shopt -s inherit_errexit

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/buildid-statd
KERNELS=(6.1 6.12 latest)
BUILD_PACKAGES=(
	bpftool clang gcc libarchive-dev libbpf-dev libbsd-dev libc6-dev libcap-dev libcmocka-dev libdebuginfod-dev
	libdeflate-dev libdw-dev libelf-dev libiberty-dev libjson-c-dev liblzma-dev libmicrohttpd-dev libmount-dev
	libprotobuf-c-dev libsmartcols-dev libsodium-dev libsqlite3-dev libsystemd-dev libxxhash-dev libzstd-dev llvm meson
	pkgconf protobuf-c-compiler scdoc uuid-dev zlib1g-dev
)
: "${DEB_ARCH:=amd64}"
PATH=$PATH:/usr/sbin:/sbin

log() {
	echo "==> $*" >&2
}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

usage_error() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# Shows the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return
	echo "$output" >&2
	return 1
}

# The same, but a terminal sees the command's own progress display.
with_progress() {
	if [[ -t 2 ]]; then "$@" >&2; else quietly "$@"; fi
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_packages() {
	local package missing=() installed
	command -v dpkg-query >/dev/null || die "this needs Debian 12 or 13; elsewhere, use meson directly"
	installed=$(dpkg-query -Wf '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null) || true
	for package; do
		[[ $'\n'$installed == *$'\n'"$package installed"* ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	log "Installing ${missing[*]}"
	# An unrelated source may be broken. If one of ours is, the install says so.
	as_root apt-get -qq update >&2 || true
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 \
		--no-install-recommends install "${missing[@]}" >&2 </dev/null
}

# cached DIR FUNCTION [ARG...]: unless DIR exists, FUNCTION fills the directory in its first argument,
# which then becomes DIR. Other checkouts wait meanwhile, and never see half of it.
cached() {
	local dir=$1
	[[ -d $dir ]] && return
	mkdir -p "${dir%/*}"
	(
		flock 9
		[[ -d $dir ]] && exit
		rm -rf "$dir.new"
		mkdir "$dir.new"
		"$2" "$dir.new" "${@:3}" >&2 9>&-
		mv "$dir.new" "$dir"
	) 9>"$dir.lock"
}

# A short hash of standard input, so that a cache entry's name changes with its recipe.
digest() {
	sha256sum | cut -c1-8
}

kernel_suite() {
	case ${1%-patched} in
	6.1 | 6.12) echo bookworm ;;
	latest) echo trixie-backports ;;
	*) usage_error "no kernel is named '$1'; choose from ${KERNELS[*]}, with or without -patched" ;;
	esac
}

# The address from which the host gets the archive with this label, Debian or Debian-Security.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" 'Identifier: Packages' | sed -n 1p
}

suite_sources() {
	local release=${1%-backports} main security
	local options='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
	[[ $(mirror Debian) ]] || as_root apt-get -qq update >&2
	main=$(mirror Debian)
	security=$(mirror Debian-Security)
	[[ $main ]] || die "found no Debian mirror in this host's apt sources"

	echo "deb $options $main $release main"
	[[ -z $security ]] || echo "deb $options $security $release-security main"
	[[ $1 == "$release" ]] || echo "deb $options $main $1 main"
}

# suite_apt SUITE apt-get|apt-cache ARG...: apt as on an empty system of that suite. It needs no
# privileges, and leaves the host's apt alone.
suite_apt() {
	local suite=$1 dir=$CACHE/apt/$1-$DEB_ARCH
	local options=(
		-o "Dir::State=$dir" -o "Dir::State::status=/dev/null" -o "Dir::Cache=$dir"
		-o "Dir::Cache::pkgcache=pkgcache.bin" -o "Dir::Etc::SourceList=$dir/sources.list"
		-o "Dir::Etc::SourceParts=$dir/empty" -o "Dir::Etc::PreferencesParts=$dir/empty"
		-o "APT::Architecture=$DEB_ARCH" -o "APT::Architectures=$DEB_ARCH" -o Acquire::Retries=3
		-o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true
	)
	mkdir -p "$dir"/{empty,lists/partial,archives/partial}
	(
		flock 9
		# The mirror drops a version soon after it is superseded.
		[[ $(find "$dir" -maxdepth 1 -name updated -mmin -720) ]] && exit
		suite_sources "$suite" >"$dir/sources.list"
		apt-get "${options[@]}" -qq --error-on=any update >&2
		touch "$dir/updated"
	) 9>"$dir/lock"
	[[ $suite != *-backports ]] || options+=(-o "APT::Default-Release=$suite")
	"$2" "${options[@]}" "${@:3}"
}

# suite_depends SUITE META: the versioned package that a meta package stands for today.
suite_depends() {
	suite_apt "$1" apt-cache show --no-all-versions "$2" | awk -v stem="${2:0:11}" -F '[ ,]+' '
		$1 == "Depends:" { for (i = 2; i <= NF; i++) if (index($i, stem) == 1) { print $i; found = 1; break } }
		END { exit !found }' || die "$1 has no meta package $2"
}

unpack_debs() {
	local deb
	mkdir -p "$1/usr/lib"
	ln -sfT usr/lib "$1/lib"
	for deb in "$1"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$1"
	done
	rm -r "$1/debs"
}

# suite_fetch SUITE DIR PACKAGE...: unpacks the packages into DIR.
suite_fetch() {
	mkdir -p "$2/debs"
	(cd "$2/debs" && quietly suite_apt "$1" apt-get download "${@:3}")
	unpack_debs "$2"
}

# suite_download SUITE DIR PACKAGE...: puts the packages into DIR/debs, with all that they depend on.
suite_download() {
	mkdir -p "$2/debs/partial"
	quietly suite_apt "$1" apt-get -y -o "Dir::Cache::archives=$2/debs" --download-only \
		--no-install-recommends install "${@:3}"
}

# suite_unpack SUITE DIR PACKAGE...: unpacks those into DIR.
suite_unpack() {
	suite_download "$@"
	unpack_debs "$2"
}

# build [DIR [MESON-OPTION...]]: the options count only for a new directory.
build() {
	local dir=$TOP/${1:-build}
	need_packages "${BUILD_PACKAGES[@]}"
	log "Building in ${1:-build}/"
	[[ -e $dir/build.ninja ]] || quietly meson setup -Dwerror=true -Ddaemon=enabled "${@:2}" "$dir" "$TOP"
	with_progress ninja -C "$dir" -j "$(nproc)"
}

# Real perf judges the tests and benchmarks that run on the host.
export_perfs() {
	PERF_6_1=$("$TOP/tools/vm/perf-path" 6.1)
	PERF_LATEST=$("$TOP/tools/vm/perf-path" latest)
	export PERF_6_1 PERF_LATEST
}

build_sanitized() {
	need_packages libclang-rt-dev
	CC=clang build build-sanitize -Db_sanitize=address,undefined -Db_lundef=false -Dfuzz=true
}

# copy_source DIR: what a fresh clone would hold, with the changes not yet committed.
copy_source() {
	need_packages git
	mkdir -p "$1"
	git -C "$TOP" ls-files -z --cached --others --exclude-standard |
		tar -c -C "$TOP" --null --ignore-failed-read -T - | tar -x -C "$1"
}
