# SPDX-License-Identifier: GPL-2.0-only
# Reads `perf script -G -F comm,ip,sym,dso` of the scene. Prints, for each workload, its name and how many of
# its samples there are, how many have the right name, and how many a wrong one.
#
# Only samples in a workload's own code count, since the system's libraries have no names for much of theirs.
# `-v kernel=FILE` gives lines of an address and its right name, and `-v save=FILE` writes them.
BEGIN {
	while (kernel && (getline <kernel) > 0)
		truth[$1] = $2
}

function count(workload, is_named, is_wrong) {
	samples[workload]++
	right[workload] += is_named && !is_wrong
	wrong[workload] += is_named && is_wrong
}

# perf records each BPF trampoline as a page long, so away from the host it takes one for its neighbour.
$3 ~ /^bpf_trampoline_/ { next }

$1 ~ /^(go_id|go_no_id|[a-z_]+_v[0-9])$/ {
	named = $3 != "[unknown]"
	if ($2 ~ /^ffff/ && length($2) == 16) {
		count("kernel", named, kernel && truth[$2] != $3)
		if (save)
			print $2, $3 >save
	} else if ($4 !~ /^\((\/usr\/lib|\/lib|\[vdso\])/) {
		# Go names its process after the file, and the scene runs only the first version.
		expected = $1 ~ /^go_/ ? "main." $1 "_v1" : $1
		workload = $1
		sub(/_v[0-9]$/, "", workload)
		count(workload, named, $3 ~ /_v[0-9]$/ && $3 != expected)
	}
}

END {
	for (workload in samples)
		print workload, samples[workload], right[workload], wrong[workload]
}
