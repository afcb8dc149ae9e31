/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/macro.h"

static int open_in_proc(uint32_t pid, const char *name, int flags)
{
	char path[96];
	int fd;

	if (pid == 0)
		snprintf(path, sizeof(path), "/proc/self/%s", name);
	else
		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int find(uint32_t pid, bool by_file, struct proc_mapping *wanted)
{
	_cleanup_close_ int fd = open_in_proc(pid, "maps", O_RDONLY);
	_cleanup_fclose_ FILE *maps = NULL;
	_cleanup_free_ char *line = NULL;
	size_t size = 0;

	if (fd < 0)
		return fd;
	maps = fdopen(fd, "r");
	if (!maps)
		return -errno;
	TAKE_FD(fd);

	while (getline(&line, &size, maps) > 0) {
		struct proc_mapping found;
		uint32_t major, minor;
		uint64_t inode;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %" SCNx32 ":%" SCNx32 " %" SCNu64,
		           &found.start, &found.end, &major, &minor, &inode) != 5)
			continue;
		found.file = file_id_make(major, minor, inode, 0);
		if (by_file ? file_id_same_inode(&found.file, &wanted->file)
		            : found.start <= wanted->start && wanted->start < found.end) {
			*wanted = found;
			return 0;
		}
	}
	return -ENOENT;
}

int proc_find_address(uint32_t pid, uint64_t address, struct proc_mapping *ret)
{
	*ret = (struct proc_mapping){.start = address};
	return find(pid, false, ret);
}

int proc_find_file(uint32_t pid, struct proc_mapping *mapping)
{
	return find(pid, true, mapping);
}

int proc_open_mapping(uint32_t pid, uint64_t start, uint64_t end)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	return open_in_proc(pid, name, O_PATH);
}

int proc_open_executable(uint32_t pid)
{
	return open_in_proc(pid, "exe", O_PATH);
}

bool proc_executes(uint32_t pid, int fd)
{
	_cleanup_close_ int executable = proc_open_executable(pid);
	struct stat a, b;

	return executable >= 0 && fstat(executable, &a) == 0 && fstat(fd, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}
