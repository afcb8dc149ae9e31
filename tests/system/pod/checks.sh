# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What the DaemonSet must do under any runtime. The test that sources this has started it, and defines:
#
#   in_pod COMMAND...   runs it in the daemon's container
#   daemon_log          prints what that container has written to standard error
#   scrape              prints the pod's metrics
#   run_app             starts the pod shop/web-0, which runs /app/subject on /app/lib.so as user 1000
#   remove_app          removes that pod, its log directory and its image
#   revive_daemon       starts the daemon's container again after it was killed, if the runtime does not

LIB_ID=$(readelf -n "$BUILD/pod/app/lib.so" | sed -n 's/.*Build ID: //p')

# The oldest, since a new worker has the daemon's name until it calls exec.
daemon_pid() {
	pgrep -ox buildid-statd
}

# The way that docs/kubernetes.md gives for a node with nothing installed.
on_node() {
	"/proc/$(daemon_pid)/root/buildidctl" "$@"
}

answers() {
	on_node metrics &>/dev/null
}

has_read_lib() {
	on_node files --json | jq -e '.files[] | select(.path == "/app/lib.so") | .reason' >/dev/null
}

shown_id() {
	perf script -f -i "$1" --show-mmap-events -F pid | sed -nE 's,.*<([0-9a-f]+)>.* /app/lib.so$,\1,p'
}

is_kept() {
	on_node vault --wait --json | jq -e '.binaries[] | select(.path == "/app/lib.so") | .hash' >/dev/null
}

# Two seconds in user mode are enough for some samples in the library.
app_has_run() {
	(($(cut -d' ' -f14 "/proc/$(pidof subject)/stat") >= 200))
}

# The functions that perf finds for the samples in the library.
lib_functions() {
	perf script -f -i perf.data -F ip,sym,dso 2>/dev/null | awk '$3 == "(/app/lib.so)" { print $2 }' | sort -u
}

# bundled_lib BUNDLE
bundled_lib() {
	mkdir "$1.d"
	tar -xf "$1" -C "$1.d"
	cat "$1.d/.debug/.build-id/${LIB_ID:0:2}/${LIB_ID:2}/elf"
}

# capabilities PID
capabilities() {
	awk '$1 == "CapEff:" { print $2 }' "/proc/$1/status"
}

check_rights() {
	# CAP_DAC_READ_SEARCH is bit 2, CAP_SYS_PTRACE 19, and PERFMON, BPF and CHECKPOINT_RESTORE 38 to 40.
	check_eq "the daemon has five capabilities, and CAP_SYS_ADMIN is not among them" 000001c000080004 \
		"$(capabilities "$(daemon_pid)")"
	check_eq "the exporter has none" 0000000000000000 "$(capabilities "$(pidof buildid-statd-metrics)")"
	check_match "the log says what a restart loses" 'restart sets the counts to zero.*stay in /var/lib/buildid-statd' "$(daemon_log)"
}

record_app() {
	local perf
	mkfifo control ack
	perf record -q -N -a --buildid-mmap --no-bpf-event --synth=no -e cpu-clock:u -F 50 -o perf.data \
		--control fifo:control,ack &
	perf=$!
	echo ping >control
	read -r _ <ack
	run_app
	wait_for 180 has_read_lib
	check "the vault keeps the other pod's library" wait_for 60 is_kept
	wait_for 120 app_has_run
	echo stop >control
	wait "$perf"
}

check_names() {
	local files
	files=$(in_pod buildidctl files --json --cgroup shop/web-0)
	check_eq "in the pod, files has the other pod's library, with its ID and the pod's name" "$LIB_ID shop web-0" \
		"$(jq -r '.files[] | select(.path == "/app/lib.so") | "\(.build_id) \(.pod_namespace) \(.pod_name)"' <<<"$files")"
	check_match "on the node, cgroups names the pod, though it is gone" ' shop/web-0 +/kubepods' "$(on_node cgroups --cgroup shop/)"
	check_eq "and another namespace has no such row" '[]' "$(on_node cgroups --json --cgroup sho/ | jq -c .cgroups)"
	check_match "the log names it" '/app/lib.so: [^/]* in pod shop/web-0 mapped it' "$(daemon_log)"
	check_match "the metrics count the record" 'missing_total\{reason="note-out-of-reach"\} [1-9]' "$(scrape)"
	check_eq "only root may read the ledger" 600 "$(stat -c %a /var/lib/buildid-statd/ledger.db)"
}

kill_daemon() {
	local pid
	on_node ledger export >/dev/null
	pid=$(daemon_pid)
	kill -KILL "$pid"
	wait_for 30 test ! -e "/proc/$pid/exe"
}

check_repair() {
	check_match "the recording names the file by its inode, and lacks the ID" '^[^<]* /app/lib\.so$' \
		"$(perf script -f -i perf.data --show-mmap-events -F pid | grep ' /app/lib\.so$')"
	check "buildidctl repairs it from inside the pod" \
		in_pod buildidctl fix -i "/proc/1/root$PWD/perf.data" -o "/proc/1/root$PWD/from-pod.data"
	check_eq "and perf shows the right ID" "$LIB_ID" "$(shown_id from-pod.data)"
	check "the image's buildidctl repairs it on the node" on_node fix -i perf.data -o from-node.data
	check_eq "with the same ID" "$LIB_ID" "$(shown_id from-node.data)"
}

check_vault() {
	local hash
	local -x HOME=$PWD
	hash=$(b2sum -l 256 <"$BUILD/pod/app/lib.so" | cut -d' ' -f1)
	check "the vault's copy is on the node's disk, and is not public" \
		cmp "$BUILD/pod/app/lib.so" "/var/lib/buildid-statd/vault/private/$hash"
	check "the daemon gives out that very file" cmp "$BUILD/pod/app/lib.so" <("$BUILD/tests/helpers/vault-get" hash "$hash")
	check "archive works on the node" on_node archive -i perf.data -o node.tar.zst
	check "and the bundle has that file" cmp "$BUILD/pod/app/lib.so" <(bundled_lib node.tar.zst)
	check "archive works in the pod" in_pod buildidctl archive -i "/proc/1/root$PWD/perf.data" -o "/proc/1/root$PWD/pod.tar.zst"
	check "and that bundle has it too" cmp "$BUILD/pod/app/lib.so" <(bundled_lib pod.tar.zst)

	# This comes last, so that the bundles cannot take the file from perf's cache.
	check_eq "perf alone has no name for the removed pod's samples" '[unknown]' "$(lib_functions)"
	check "fix --cache works on the node" on_node fix --cache -i perf.data
	check_eq "and perf has their name again" spin "$(lib_functions)"
}

check_daemonset() {
	wait_for 240 answers
	wait_for 120 scrape >/dev/null
	check_rights
	record_app
	remove_app
	check_names

	kill_daemon
	revive_daemon
	check "a killed daemon comes back, in spite of the socket that it left" wait_for 180 answers
	check_eq "and counts from zero" 0 "$(on_node status --json | jq .totals.missing)"
	check_repair
	check_vault
}
