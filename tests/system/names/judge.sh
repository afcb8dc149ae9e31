# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# The checks that names.test makes in the guest, and that on-host makes of its bundles. Source lib.sh first.

# shellcheck disable=SC2034 # the tests use them
WORKLOADS=(service job upgraded renamed overwritten brief go_id go_no_id jit boxed_jit kernel)
SAMPLE_FIELDS=(-G -F 'comm,ip,sym,dso')
JUDGE=$(dirname "${BASH_SOURCE[0]}")/judge.awk

# show_verdict LABEL FILE
show_verdict() {
	note "$1: $(sort "$2" | awk '{ printf "%s %d%%%s  ", $1, 100 * $3 / $2, $4 ? " (" int(100 * $4 / $2) "% wrong)" : "" }')"
}

# check_verdict LABEL FILE WORKLOAD...
check_verdict() {
	local workload samples right wrong
	show_verdict "$1" "$2"
	for workload in "${@:3}"; do
		read -r _ samples right wrong < <(grep "^$workload " "$2" || echo none 0 0 0)
		if ((samples >= 20 && 100 * right >= 99 * samples && wrong == 0)); then
			pass "$1: $workload"
		else
			fail "$1: $workload" "of $samples samples, $right have the right name and $wrong a wrong one"
		fi
	done
}
