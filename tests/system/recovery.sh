# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What recovery.test and ledger.test share. See subject.c for how records come to lack an ID.

cp "$BUILD"/tests/helpers/{subject,hung-fuse,payload*.so} .
PATH=$PWD:$PATH

# record FILE PERF-RECORD-ARGUMENT...
record() {
	perf record -q -N --no-bpf-event --buildid-mmap -e cpu-clock:u -F 200 -m 256 -o "$@"
}

# id_of FILE...: leaves them as cold as they were.
id_of() {
	readelf -n "$@" | sed -n 's/.*Build ID: //p'
	subject evict "$@"
}

# mappings RECORDING: for each MMAP2 record in order of time, its path and its ID or "-", as perf sees them.
mappings() {
	perf script -f -i "$1" --show-mmap-events -F time 2>/dev/null | tee "$1.script" | sed -nE '/PERF_RECORD_MMAP2/ {
		s/.* <([0-9a-f]+)>\]: .... ([^ ]*).*/\2 \1/p; t
		s/.*\]: .... ([^ ]*).*/\1 -/p
	}'
}

# ids_at PATH LIST: the IDs of that path in the output of mappings, on one line.
ids_at() {
	awk -v path="$1" '$1 == path { printf "%s%s", gap, $2; gap = " " }' "$2"
}

# Returns once the daemon has read all that it has seen.
settle() {
	buildidctl ledger export >/dev/null
}

# The same, and the vault has closed the files that it copied, so that their mounts and inodes are free.
settle_all() {
	settle
	buildidctl vault --wait >/dev/null
}

daemon_pid() {
	systemctl show -P MainPID buildid-statd.service
}

stop_daemon() {
	systemctl stop buildid-statd.socket buildid-statd.service
}
