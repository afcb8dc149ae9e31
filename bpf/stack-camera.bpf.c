/* SPDX-License-Identifier: GPL-2.0-only */
/* The smallest profiler, for `buildidctl selftest`: takes the top frame of each sample, with its build ID. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

struct bpf_stack_build_id latest;
__u64 frames;
__u64 missing;

SEC("perf_event")
int on_sample(void *context)
{
	if (bpf_get_stack(context, &latest, sizeof(latest), BPF_F_USER_STACK | BPF_F_USER_BUILD_ID) <= 0)
		return 0;
	frames++;
	missing += latest.status != BPF_STACK_BUILD_ID_VALID;
	return 0;
}
