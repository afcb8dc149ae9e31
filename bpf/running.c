/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/running.h"

#include <bpf/bpf.h>

#include "lib/macro.h"

int running_iterate(int program, uint32_t pid)
{
	/* The first thread has all the mappings, and asking by process would list them for each thread. */
	union bpf_iter_link_info which = {.task.tid = pid};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which, .iter_info_len = sizeof(which));
	_cleanup_close_ int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);

	return link < 0 ? link : bpf_iter_create(link);
}
