# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What the tests of the vault share. They source recovery.sh first.

cp "$BUILD/tests/helpers/vault-get" .
chmod 755 .
vault=/var/lib/buildid-statd/vault

hash_of() {
	b2sum -l 256 "$1" | cut -d' ' -f1
}

# list_vault [as_user NAME]: waits for the copies, and notes the list for state_of.
# shellcheck disable=SC2120
list_vault() {
	"$@" buildidctl vault --wait --json >vault.json
	jq -r '.binaries[] | "\(.path | sub(" \\(deleted\\)$"; "")) \(.hash // .reason)"' vault.json >vault.list
}

# state_of PATH: the hashes of its copies, and the reasons for those that are missing.
state_of() {
	[[ $1 == /* ]] || set -- "$PWD/$1"
	awk -v path="$1" '$1 == path && !seen[$2]++ { printf "%s%s", gap, $2; gap = " " }' vault.list
}

# gets USER hash|build_id HEX: the hash of what the user is given.
gets() {
	if as_user "$1" vault-get "$2" "$3" >got; then hash_of got; else echo "nothing ($?)"; fi
}

# programs NAME...: copies of subject that each have an ID of their own.
programs() {
	subject stamp subject "$@"
	chmod 755 "$@"
}

# Records as perf does by default before 6.17, without IDs.
record_plain() {
	perf record -q -N -B --no-bpf-event --no-buildid-mmap -e cpu-clock:u -F 50 -m 64 -o "$@"
}

workers() {
	pgrep -P "$(daemon_pid)" -f "buildid-statd-worker ${1:-}"
}

no_workers() {
	local status=0
	workers "${1:-}" >/dev/null || status=$?
	((status == 1 && $(daemon_pid) > 0))
}

# The vault has files, and each is whole, is the vault's alone, and is counted.
vault_is_whole() {
	local file count=0
	for file in "$vault"/{incoming,private,public}/*; do
		[[ -e $file ]] || continue
		[[ $(hash_of "$file") == "${file##*/}" && $(stat -c %h "$file") == 1 ]] || return 1
		((++count))
	done
	((count > 0 && count == $(buildidctl vault --json | jq .vault.files)))
}
