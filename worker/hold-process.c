/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold-process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"

#define LINK_SIZE 80

/* A reader of /proc/PID/maps, and its current line. */
struct maps {
	FILE *file;
	char *line;
	size_t line_size;

	struct region region;
	uint64_t inode;
	bool executable;
	const char *name;
};

static FILE *open_in_proc(uint32_t pid, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
	return fopen(path, "re");
}

static struct maps maps_open(uint32_t pid)
{
	return (struct maps){.file = open_in_proc(pid, "maps"), .region.pid = pid};
}

static void maps_close(struct maps *maps)
{
	fclosep(&maps->file);
	free(maps->line);
}

static bool maps_next(struct maps *maps)
{
	char rights[5];
	int name_at = 0;

	if (!maps->file || getline(&maps->line, &maps->line_size, maps->file) <= 0)
		return false;
	if (sscanf(maps->line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n", &maps->region.start,
	           &maps->region.end, rights, &maps->inode, &name_at) != 4)
		return false;
	maps->executable = strchr(rights, 'x');
	maps->name = maps->line + name_at;
	return true;
}

/* Shared anonymous memory has an inode, and goes by one of these names. */
static bool is_anonymous(const struct maps *maps)
{
	static const char *const starts[] = {"[", "/dev/zero", "/SYSV", "/anon_hugepage"};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strncmp(maps->name, starts[i], strlen(starts[i])) == 0)
			return true;
	return maps->inode == 0;
}

static const char *link_of(const struct region *region, char buffer[LINK_SIZE])
{
	snprintf(buffer, LINK_SIZE, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, region->pid,
	         region->start, region->end);
	return buffer;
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

static bool identify_code(const struct maps *maps, struct hold_key *ret)
{
	char link[LINK_SIZE];
	int r;

	if (!maps->executable)
		return false;
	r = identify(AT_FDCWD, link_of(&maps->region, link), maps->inode, ret);
	if (r < 0)
		log_debug_errno(r, "Cannot follow %s: %m", link);
	return r == 0;
}

enum region_kind region_at(uint32_t pid, uint64_t address, struct region *ret, struct hold_key *ret_file)
{
	_cleanup_(maps_close) struct maps maps = maps_open(pid);

	*ret = (struct region){pid, 0, UINT64_MAX};
	while (maps_next(&maps)) {
		if (maps.region.end <= address) {
			ret->start = maps.region.end;
			continue;
		}
		if (maps.region.start > address) {
			ret->end = maps.region.start;
			break;
		}
		*ret = maps.region;
		if (is_anonymous(&maps))
			return REGION_ANONYMOUS;
		return identify_code(&maps, ret_file) ? REGION_FILE : REGION_NO_CODE;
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
	char link[LINK_SIZE];

	return is_file(AT_FDCWD, link_of(region, link), file);
}

uint64_t process_code_pages(uint32_t pid)
{
	_cleanup_(fclosep) FILE *file = open_in_proc(pid, "statm");
	uint64_t all, data;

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
	char link[LINK_SIZE];
	ssize_t length = readlink(link_of(region, link), ret, HOLD_PATH_SIZE);

	if (length == HOLD_PATH_SIZE)
		memcpy(ret + HOLD_PATH_SIZE - sizeof("..."), "...", sizeof("..."));
	else
		ret[MAX(length, 0)] = '\0';
}

size_t process_find_code(uint32_t pid, const uint64_t *inodes, size_t count, struct mapped_file **ret)
{
	_cleanup_(maps_close) struct maps maps = maps_open(pid);
	size_t found = 0, room = 0;

	*ret = NULL;
	while (maps_next(&maps)) {
		struct hold_key file;

		if (!bsearch(&maps.inode, inodes, count, sizeof(*inodes), compare_u64) ||
		    !identify_code(&maps, &file))
			continue;
		if (!ARRAY_RESERVE(*ret, room, found + 1))
			break;
		(*ret)[found++] = (struct mapped_file){maps.region, file};
	}
	return found;
}
