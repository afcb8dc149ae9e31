/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/vault-loader.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "bpf/loader.h"
#include "lib/macro.h"

#include "vault.skel.h"

DEFINE_CLEANUP(struct vault_bpf *, vault_bpf__destroy)

static int duplicate(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);

	return copy < 0 ? -errno : copy;
}

static int attach(const struct bpf_program *program)
{
	return bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));
}

int vault_programs_attach(int fds[VAULT_FD_COUNT])
{
	/* Naming the BTF keeps libbpf from searching that of modules, which takes CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = KERNEL_BTF);
	_cleanup_(vault_bpf__destroyp) struct vault_bpf *skeleton = vault_bpf__open_opts(&options);
	struct kernel_features features;
	struct bpf_program *on_record;
	struct problem problem;
	int r;

	for (size_t i = 0; i < VAULT_FD_COUNT; i++)
		fds[i] = -1;
	if (!skeleton)
		return -errno;
	r = probe_kernel(&features, &problem);
	if (r < 0)
		return r;
	bpf_program__set_autoload(skeleton->progs.vault_on_record, features.rdonly_cast_id);
	bpf_program__set_autoload(skeleton->progs.vault_on_record_probed, !features.rdonly_cast_id);
	on_record = features.rdonly_cast_id ? skeleton->progs.vault_on_record
	                                    : skeleton->progs.vault_on_record_probed;
	r = features.rdonly_cast_id ? enable_direct_loads(on_record, features.rdonly_cast_id) : 0;
	if (r < 0)
		return r;
	r = vault_bpf__load(skeleton);
	if (r < 0)
		return r;

	fds[VAULT_FD_NOTES] = duplicate(bpf_map__fd(skeleton->maps.vault_notes));
	fds[VAULT_FD_MISSED] = duplicate(bpf_map__fd(skeleton->maps.vault_missed));
	fds[VAULT_FD_ITERATOR] = duplicate(bpf_program__fd(skeleton->progs.list_running));
	fds[VAULT_FD_OPEN_LINK] = attach(skeleton->progs.vault_on_open);
	fds[VAULT_FD_RECORD_LINK] = attach(on_record);
	for (size_t i = 0; i < VAULT_FD_COUNT; i++)
		if (fds[i] < 0)
			return fds[i];
	return 0;
}

void vault_programs_close(int fds[VAULT_FD_COUNT])
{
	for (size_t i = 0; i < VAULT_FD_COUNT; i++)
		closep(&(int){TAKE_FD(fds[i])});
}

int running_iterate(int program, uint32_t pid)
{
	/* The first thread has all the mappings, and asking by process would list them for each thread. */
	union bpf_iter_link_info which = {.task.tid = pid};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which, .iter_info_len = sizeof(which));
	_cleanup_close_ int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);

	return link < 0 ? link : bpf_iter_create(link);
}
