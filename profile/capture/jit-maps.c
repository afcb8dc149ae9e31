/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/jit-maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "lib/array.h"
#include "lib/log.h"
#include "profile/capture/copier.h"

#define MAX_JITS 4096

struct jit {
	uint32_t pid;
	int fd; /* negative until the map appears */
	bool ended;
};

/* Returns `pid` itself if the process does not tell. */
static uint32_t innermost_pid(uint32_t pid)
{
	_cleanup_fclose_ FILE *status = NULL;
	_cleanup_free_ char *line = NULL;
	char path[32];
	size_t size = 0;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", pid);
	status = fopen(path, "re");
	while (status && getline(&line, &size, status) > 0)
		if (strncmp(line, "NStgid:\t", strlen("NStgid:\t")) == 0)
			return (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10);
	return pid;
}

/* Anyone can put anything under that name, and it must not carry another file into a bundle. */
static bool looks_like_map(int fd)
{
	char start[128] = {}, name;
	uint64_t address, size;

	return pread(fd, start, sizeof(start) - 1, 0) > 0 &&
	       sscanf(start, "%" SCNx64 "%*[ ]%" SCNx64 "%*[ ]%c", &address, &size, &name) == 3;
}

static int open_below(uint32_t root_pid, uint32_t pid)
{
	_cleanup_close_ int root_fd = open_root_of(root_pid);
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", pid);
	return root_fd < 0 ? root_fd : open_in_root(root_fd, path);
}

/* It looks where perf does. A JIT may not have flushed its first line yet, so the content is not checked. */
static int open_unchecked(uint32_t pid)
{
	int fd = open_below(pid, innermost_pid(pid));

	return fd >= 0 ? fd : open_below(0, pid);
}

int jit_map_open(uint32_t pid)
{
	_cleanup_close_ int fd = open_unchecked(pid);

	return fd < 0 || looks_like_map(fd) ? TAKE_FD(fd) : -ENOENT;
}

static struct jit *find(const struct jit_maps *maps, uint32_t pid)
{
	for (size_t i = 0; i < maps->n_jits; i++)
		if (maps->jits[i].pid == pid)
			return &maps->jits[i];
	return NULL;
}

void jit_maps_follow(struct jit_maps *maps, uint32_t pid)
{
	if (find(maps, pid))
		return;
	if (maps->n_jits == MAX_JITS || !ARRAY_RESERVE(maps->jits, maps->jits_room, maps->n_jits + 1)) {
		log_debug("No room to follow the JIT map of process %" PRIu32, pid);
		return;
	}
	maps->jits[maps->n_jits++] = (struct jit){pid, open_unchecked(pid)};
}

void jit_maps_update(struct jit_maps *maps)
{
	for (size_t i = maps->n_jits; i-- > 0;) {
		struct jit *jit = &maps->jits[i];

		if (jit->ended)
			continue;
		jit->ended = kill((pid_t)jit->pid, 0) < 0 && errno == ESRCH;
		if (jit->fd < 0)
			jit->fd = open_unchecked(jit->pid);
		if (jit->ended && jit->fd >= 0) {
			_cleanup_close_ int original = jit->fd;

			jit->fd = copy_to_spool(original);
		}
		if (jit->ended && jit->fd < 0)
			*jit = maps->jits[--maps->n_jits];
	}
}

int jit_maps_open(const struct jit_maps *maps, uint32_t pid)
{
	const struct jit *jit = find(maps, pid);
	int fd;

	if (!jit || jit->fd < 0 || !looks_like_map(jit->fd))
		return -ENOENT;
	fd = fcntl(jit->fd, F_DUPFD_CLOEXEC, 3);
	return fd < 0 ? -errno : fd;
}

void jit_maps_done(struct jit_maps *maps)
{
	for (size_t i = 0; i < maps->n_jits; i++)
		closep(&maps->jits[i].fd);
	free(maps->jits);
}
