/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"

/* Shared anonymous memory has an inode, and goes by one of these names. */
static bool is_anonymous(const struct maps_reader *maps)
{
	static const char *const starts[] = {"[", "/dev/zero", "/SYSV", "/anon_hugepage"};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strncmp(maps->path, starts[i], strlen(starts[i])) == 0)
			return true;
	return maps->mapping.file.inode == 0;
}

static const char *link_of(const struct region *region, char buffer[PROC_PATH_SIZE])
{
	return proc_mapping_link(region->pid, region->start, region->end, buffer);
}

/* Takes the attributes that the kernel has at hand, and asks no file server. */
static int identify(int directory, const char *path, uint64_t mapped_inode, struct hold_key *ret)
{
	struct statx status;

	if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_SIZE | STATX_MTIME,
	          &status) < 0)
		return -errno;
	*ret = (struct hold_key){
		.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.inode = status.stx_ino,
		.size = status.stx_size,
		.mtime_ns = statx_ns(status.stx_mtime),
		.mapped_inode = mapped_inode,
	};
	return 0;
}

static struct region region_of(uint32_t pid, const struct maps_reader *maps)
{
	return (struct region){.pid = pid, .start = maps->mapping.start, .end = maps->mapping.end};
}

static bool identify_code(uint32_t pid, const struct maps_reader *maps, struct hold_key *ret)
{
	const struct region region = region_of(pid, maps);
	char link[PROC_PATH_SIZE];
	int r;

	if (!maps->executable)
		return false;
	r = identify(AT_FDCWD, link_of(&region, link), maps->mapping.file.inode, ret);
	if (r < 0)
		log_debug_errno(r, "Cannot follow %s: %m", link);
	return r == 0;
}

/* A process that is gone has no mappings. Pid 0, the idle task, would stand for this process. */
static struct maps_reader open_maps(uint32_t pid)
{
	struct maps_reader maps = {};
	int r = pid == 0 ? -ESRCH : maps_reader_open(pid, &maps);

	if (r < 0)
		log_debug_errno(r, "Cannot list the mappings of process %" PRIu32 ": %m", pid);
	return maps;
}

enum region_kind region_at(uint32_t pid, uint64_t address, struct region *ret, struct hold_key *ret_file)
{
	_cleanup_maps_reader_ struct maps_reader maps = open_maps(pid);

	*ret = (struct region){.pid = pid, .start = 0, .end = UINT64_MAX};
	while (maps_reader_next(&maps)) {
		if (maps.mapping.end <= address) {
			ret->start = maps.mapping.end;
			continue;
		}
		if (maps.mapping.start > address) {
			ret->end = maps.mapping.start;
			break;
		}
		*ret = region_of(pid, &maps);
		if (is_anonymous(&maps))
			return REGION_ANONYMOUS;
		return identify_code(pid, &maps, ret_file) ? REGION_FILE : REGION_NO_CODE;
	}
	return REGION_NO_CODE;
}

static bool is_file(int directory, const char *path, const struct hold_key *file)
{
	struct hold_key found;

	return identify(directory, path, file->mapped_inode, &found) == 0 &&
	       hold_key_compare(&found, file) == 0;
}

bool region_maps(const struct region *region, const struct hold_key *file)
{
	char link[PROC_PATH_SIZE];

	return is_file(AT_FDCWD, link_of(region, link), file);
}

uint64_t process_code_pages(uint32_t pid)
{
	_cleanup_fclose_ FILE *file = NULL;
	uint64_t all, data;
	char path[PROC_PATH_SIZE];

	file = fopen(proc_path(pid, "statm", path), "re");
	if (!file || fscanf(file, "%" SCNu64 " %*s %*s %*s %*s %" SCNu64, &all, &data) != 2)
		return 0;
	return all - data;
}

int region_open(const struct region *region, const struct hold_key *file)
{
	_cleanup_close_ int path_fd = proc_open_mapping(region->pid, region->start, region->end);

	if (path_fd < 0)
		return path_fd;
	return is_file(path_fd, "", file) ? file_reopen_regular(path_fd) : -ESTALE;
}

void region_path(const struct region *region, char ret[HOLD_PATH_SIZE])
{
	char link[PROC_PATH_SIZE];
	ssize_t length = readlink(link_of(region, link), ret, HOLD_PATH_SIZE);

	if (length == HOLD_PATH_SIZE)
		memcpy(ret + HOLD_PATH_SIZE - sizeof("..."), "...", sizeof("..."));
	else
		ret[MAX(length, 0)] = '\0';
}

size_t process_find_code(uint32_t pid, const uint64_t *inodes, size_t count, struct mapped_file **ret)
{
	_cleanup_maps_reader_ struct maps_reader maps = open_maps(pid);
	size_t found = 0, room = 0;

	*ret = NULL;
	while (maps_reader_next(&maps)) {
		struct hold_key file;

		if (!bsearch(&maps.mapping.file.inode, inodes, count, sizeof(*inodes), compare_u64) ||
		    !identify_code(pid, &maps, &file))
			continue;
		if (!ARRAY_RESERVE(*ret, room, found + 1))
			break;
		(*ret)[found++] = (struct mapped_file){.region = region_of(pid, &maps), .file = file};
	}
	return found;
}
