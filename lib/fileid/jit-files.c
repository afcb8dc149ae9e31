/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/jit-files.h"

#include <fcntl.h>
#include <inttypes.h>

#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "lib/fileid/in-root.h"
#include "lib/fileid/proc.h"
#include "lib/macro.h"
#include "lib/text.h"

#define JITDUMP_MAGIC 0x4a695444

int jit_process_read(uint32_t pid, struct jit_process *ret)
{
	_cleanup_free_ uint32_t *pids = NULL, *uids = NULL;
	int n_pids = proc_read_numbers(pid, "NStgid", &pids), n_uids = proc_read_numbers(pid, "Uid", &uids);
	struct proc_status status;
	int r = proc_read_status(pid, &status);

	if (r < 0)
		return r;
	if (n_uids <= 0)
		return -ESRCH;
	/* The last of the users is the one who owns the files that it makes. */
	*ret = (struct jit_process){
		.inner_pid = n_pids > 0 ? pids[n_pids - 1] : pid,
		.uid = uids[n_uids - 1],
		.start_ns = status.start_ns,
		.start_ticks = status.start_ticks,
	};
	return 0;
}

int jit_open_tmp(uint32_t pid)
{
	_cleanup_close_ int root_fd = proc_open(pid, "root", O_PATH | O_DIRECTORY);

	return root_fd < 0 ? root_fd : path_open_in_root(root_fd, "/tmp", LINKS_FOLLOWED);
}

int jit_open_map(int tmp_fd, const struct jit_process *process)
{
	_cleanup_close_ int path_fd = -1;
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", process->inner_pid);
	path_fd = openat(tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return -errno;
	if (status.st_uid != process->uid && status.st_uid != 0)
		return -EPERM;
	if (timespec_ns(&status.st_mtim) < process->start_ns - file_clock_lag())
		return -ESTALE;
	return file_reopen_regular(path_fd);
}

/* perf skips other lines, such as a comment. Further down, words like "add" must not pass for an address. */
bool jit_looks_like_map(int fd)
{
	char start[1024] = {}, *rest = start, name;
	uint64_t address, size;

	if (pread(fd, start, sizeof(start) - 1, 0) <= 0)
		return false;
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line + byte_order_mark_length(line), "%" SCNx64 "%*[ \t]%" SCNx64 "%*[ \t]%c",
		           &address, &size, &name) == 3 &&
		    (line == start || address > UINT16_MAX))
			return true;
	return false;
}

bool jit_looks_like_dump(int fd)
{
	uint32_t magic;

	return pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) && magic == JITDUMP_MAGIC;
}

bool jit_path_is_dump(const char *path)
{
	const char *name = strrchr(path, '/') ?: "";
	int end = 0;

	(void)sscanf(name, "/jit-%*[0-9].dump%n", &end);
	return end > 0 && (!name[end] || streq(name + end, " (deleted)"));
}
