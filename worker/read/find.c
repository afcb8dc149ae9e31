/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/find.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/btrfs_tree.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/fileid/in-root.h"
#include "lib/fileid/proc.h"
#include "lib/macro.h"
#include "lib/text.h"
#include "worker/read/handle.h"

#define MAX_NEIGHBOURS 8
#define MAX_SUBVOLUMES 1024

DEFINE_CLEANUP(DIR *, closedir)

struct file_search {
	const struct sighting_note *note;
	struct found_file result;
	struct proc_mapping mapping; /* that the routes through a mapping go by */
};

static bool means_not_there(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -ESRCH || error == -ESTALE ||
	       error == -ELOOP || error == -EBADFD || error == -ENAMETOOLONG;
}

/* Another exec would have drawn another address, unless the program is linked at a fixed one. */
static bool has_same_exec(const struct file_search *search)
{
	const struct sighting_note *note = search->note;
	struct proc_status status;

	return search->mapping.start == note->start && note->start > UINT32_MAX &&
	       proc_read_status(note->pid, &status) >= 0 && status.randomized;
}

static int open_if_sighted(struct file_search *search, int path_fd, enum route route)
{
	const struct sighting_note *note = search->note;
	struct evidence mapped = {
		.from_hook = true,
		.version = note->key.version,
		.size = note->size,
		.mtime_ns = note->mtime_ns,
	};
	struct found_file *result = &search->result;
	_cleanup_close_ int fd = -1;
	struct stat status;
	enum reason reason;
	int r;

	/* Opening alone can have effects, so a file that is plainly another one is left shut. */
	if (fstat(path_fd, &status) < 0)
		return -errno;
	if ((uint64_t)status.st_size != note->size || timespec_ns(&status.st_mtim) != note->mtime_ns)
		return -ESTALE;

	fd = file_reopen_regular(path_fd);
	if (fd < 0)
		return fd;
	r = file_identify(fd, &result->state);
	if (r < 0)
		return r;
	if (route != ROUTE_NAME) {
		mapped.same_exec = route == ROUTE_EXECUTABLE && has_same_exec(search);
		mapped.same_path = result->state.filesystem_magic == OVERLAYFS_SUPER_MAGIC &&
		                   proc_mapping_has_path(note->pid, &search->mapping, note->path);
	}
	reason = rule_judge(&mapped, &result->state, route);
	if (reason && !(reason == REASON_CHANGED && route != ROUTE_NAME && result->state.links == 0))
		return -ESTALE;
	result->proven = !reason;
	result->route = route;
	result->fd = TAKE_FD(fd);
	return 0;
}

/* Takes an O_PATH descriptor, which it closes, or a negative errno. True ends the search. */
static bool try_file(struct file_search *search, int result, enum route route)
{
	_cleanup_close_ int path_fd = result;
	int r = path_fd < 0 ? path_fd : open_if_sighted(search, path_fd, route);

	if (r < 0 && !means_not_there(r))
		search->result.why_not = REASON_UNREADABLE;
	return r >= 0;
}

static bool try_mapping(struct file_search *search)
{
	uint32_t pid = search->note->pid;
	int path_fd = proc_open_mapping(pid, search->mapping.start, search->mapping.end);
	bool executes = path_fd >= 0 && proc_executes(pid, path_fd);

	/* Without the right to follow these links, the other routes may still do. */
	if (path_fd == -EPERM || path_fd == -EACCES)
		return false;
	return try_file(search, path_fd, executes ? ROUTE_EXECUTABLE : ROUTE_MAPPING);
}

static bool by_mapping(struct file_search *search)
{
	search->mapping = (struct proc_mapping){.start = search->note->start, .end = search->note->end};
	return try_mapping(search);
}

/*
 * The mapping may have been split or moved, or another part of the file is mapped still. On some kernels the
 * process lists an overlay's file by another inode than the record does, so the path counts too.
 */
static bool by_other_mapping(struct file_search *search)
{
	const struct sighting_note *note = search->note;

	search->mapping = (struct proc_mapping){.file = note->key.version.id};
	if (proc_find_file(note->pid, NULL, &search->mapping) < 0 &&
	    proc_find_file(note->pid, note->path, &search->mapping) < 0)
		return false;
	return try_mapping(search);
}

/* The kernel's path has no symbolic link in it, so one that is there now leads astray. */
static bool by_path_below(struct file_search *search, const char *root)
{
	_cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root_fd >= 0 &&
	       try_file(search, path_open_in_root(root_fd, search->note->path, LINKS_REFUSED), ROUTE_NAME);
}

static bool by_path_of(struct file_search *search, uint32_t pid)
{
	char root[PROC_PATH_SIZE];

	return by_path_below(search, proc_path(pid, "root", root));
}

static bool by_path(struct file_search *search)
{
	return by_path_of(search, search->note->pid) || by_path_below(search, "/");
}

/* A process that is gone may have left others in its mount namespace. */
static bool by_namespace(struct file_search *search)
{
	/* A namespace that was empty after the sighting stays so, which spares a flood its scans. */
	static uint32_t empty_namespace;
	static int64_t empty_since_ns;

	const struct sighting_note *note = search->note;
	_cleanup_(closedirp) DIR *proc = NULL;
	int64_t began_ns = now_ns(CLOCK_MONOTONIC);
	unsigned int neighbours = 0;
	struct dirent *entry;

	if (note->mount_namespace == empty_namespace && (int64_t)note->time_ns < empty_since_ns)
		return false;
	proc = opendir("/proc");
	while (proc && neighbours < MAX_NEIGHBOURS && (entry = readdir(proc))) {
		struct stat namespace;
		char link[32];
		uint64_t pid;

		if (parse_u64(entry->d_name, 1, UINT32_MAX, &pid) < 0)
			continue;
		snprintf(link, sizeof(link), "%" PRIu64 "/ns/mnt", pid);
		if (fstatat(dirfd(proc), link, &namespace, 0) < 0 ||
		    namespace.st_ino != note->mount_namespace)
			continue;
		neighbours++;
		if (by_path_of(search, (uint32_t)pid))
			return true;
	}
	if (neighbours == 0) {
		empty_namespace = note->mount_namespace;
		empty_since_ns = began_ns;
	}
	return false;
}

/* Reaches the layer under an overlay that is torn down, a chroot, or a directory that has moved. */
static bool by_handle(struct file_search *search)
{
	int fd = open_backing_inode(&search->note->key.version, search->note->filesystem_magic);

	/* An inode that is gone or changed is so by any path. Giving up early lets a late worker catch up. */
	if (fd >= 0)
		try_file(search, fd, ROUTE_NAME);
	return fd >= 0 || fd == -ESTALE;
}

/*
 * Reaches the snapshot of a container that has ended. The hook does not tell the subvolume, and listing them
 * takes CAP_SYS_ADMIN. But btrfs numbers them in order, so the first ones can be tried.
 */
static bool by_subvolume(struct file_search *search)
{
	const struct file_version *version = &search->note->key.version;
	_cleanup_close_ int mount_fd = -1;

	if (search->note->filesystem_magic != BTRFS_SUPER_MAGIC)
		return false;
	mount_fd = open_backing_mount(version);
	for (uint64_t i = 0; mount_fd >= 0 && i < MAX_SUBVOLUMES; i++) {
		uint64_t subvolume = i == 0 ? BTRFS_FS_TREE_OBJECTID : BTRFS_FIRST_FREE_OBJECTID + i - 1;
		int fd = open_in_subvolume(mount_fd, version, subvolume);

		if (fd >= 0 && try_file(search, fd, ROUTE_NAME))
			return true;
	}
	return false;
}

/* A memfd or a deleted file that is no longer mapped may still be open. */
static bool by_descriptor(struct file_search *search)
{
	_cleanup_(closedirp) DIR *descriptors = NULL;
	char path[PATH_SIZE];
	struct dirent *entry;

	if (strstr(search->note->path, " (deleted)"))
		descriptors = opendir(proc_path(search->note->pid, "fd", path));
	while (descriptors && (entry = readdir(descriptors))) {
		ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof(path) - 1);
		int fd;

		path[MAX(length, 0)] = '\0';
		if (!streq(path, search->note->path))
			continue;
		fd = openat(dirfd(descriptors), entry->d_name, O_PATH | O_CLOEXEC);
		if (fd >= 0 && try_file(search, fd, ROUTE_NAME))
			return true;
	}
	return false;
}

struct found_file find_file(const struct sighting_note *note)
{
	static bool (*const routes[])(struct file_search *) = {
		by_mapping, by_path, by_other_mapping, by_descriptor, by_handle, by_namespace, by_subvolume,
	};
	struct file_search search = {.note = note, .result = {.fd = -1, .why_not = REASON_FILE_GONE}};

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (routes[i](&search))
			break;
	return search.result;
}
