/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/running.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "bpf/probe.h"
#include "lib/macro.h"

#include "running.skel.h"

DEFINE_CLEANUP(struct running *, running__destroy)

int running_load(void)
{
	/* Naming the BTF keeps libbpf from searching that of modules, which takes CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = KERNEL_BTF);
	_cleanup_(running__destroyp) struct running *skeleton = running__open_opts(&options);
	int r;

	if (!skeleton)
		return -errno;
	r = running__load(skeleton);
	if (r < 0)
		return r;
	r = fcntl(bpf_program__fd(skeleton->progs.list_running), F_DUPFD_CLOEXEC, 3);
	return r < 0 ? -errno : r;
}

int running_iterate(int program, uint32_t pid)
{
	/* The first thread has all the mappings, and asking by process would list them for each thread. */
	union bpf_iter_link_info which = {.task.tid = pid};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which, .iter_info_len = sizeof(which));
	_cleanup_close_ int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);

	return link < 0 ? link : bpf_iter_create(link);
}
