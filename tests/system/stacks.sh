# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What the tests and benchmarks of BPF stacks share. They run in an empty directory on a disk.

PROFILER=/mnt/src/build/tests/helpers/stack-profiler
SERVICE=/mnt/src/build/tests/helpers/stack-service
CGROUPS=/sys/fs/cgroup/system.slice

# stacks JQ-FILTER: a part of the daemon's status.
stacks() {
	buildidctl status --json | jq -r ".stacks | $1"
}

holds() {
	[[ $(stacks .held) == "$1" ]]
}

# start_service NAME [SYSTEMD-RUN-OPTION...] COMMAND...
start_service() {
	rm -f "$1.out"
	systemd-run --quiet --collect --same-dir --unit "$1" -p "StandardOutput=file:$PWD/$1.out" "${@:2}"
	timeout 120 sh -c "until grep -qs ready $1.out; do sleep 0.1; done"
}

pid_of() {
	systemctl show -P MainPID "$1"
}

# new_program PATH: an uncached copy of the service, so that its pages are charged to whoever runs it.
new_program() {
	dd if="$SERVICE" of="$1" bs=1M conv=fsync,sparse status=none
	chmod +x "$1"
	dd if="$1" iflag=nocache count=0 status=none
}

# reclaim UNIT...: takes all that the kernel can. A page that the daemon reads is charged to the daemon.
reclaim() {
	local unit
	for unit; do
		{ echo 1G >"$CGROUPS/$unit.service/memory.reclaim"; } 2>/dev/null || true
	done
}

header_is_gone() {
	[[ $("$SERVICE" --cached "/proc/$(pid_of "$1")/exe") == no ]]
}

# lose_header UNIT [UNIT...]: reclaims once, and succeeds if that took the header of the first unit's program.
lose_header() {
	reclaim "$@"
	header_is_gone "$1"
}

# share UNIT STACKS: the frames with an ID, in hundredths of a percent, by the profiler's own tally.
share() {
	"$PROFILER" pid "$(pid_of "$1")" "$2" | awk '{ print int(($1 - $2) * 10000 / $1) }'
}

cached_pages() {
	fincore -nro PAGES -- "$@" | awk '{ sum += $1 } END { print sum }'
}

holder_pid() {
	pgrep -f 'buildid-statd-worker hold-'
}

# The kernel's own count.
locked_pages() {
	awk -v size="$(getconf PAGESIZE)" '$1 == "VmLck:" { print $2 * 1024 / size }' "/proc/$(holder_pid)/status"
}
