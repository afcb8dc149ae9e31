/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "lib/clock.h"
#include "lib/log.h"

DEFINE_CLEANUP(DIR *, closedir)

struct name {
	char text[sizeof("incoming/") + CONTENT_HASH_HEX_SIZE];
};

static struct name incoming_name(uint64_t number)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "incoming/%" PRIu64, number);
	return name;
}

static struct name copy_name(const struct content_hash *hash, bool public)
{
	char hex[CONTENT_HASH_HEX_SIZE];
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s/%s", public ? "public" : "private",
	         content_hash_format(hash, hex));
	return name;
}

/* Returns NULL, and sets errno, if it fails. */
static DIR *open_folder(int directory, const char *name)
{
	_cleanup_close_ int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		TAKE_FD(fd);
	return folder;
}

int disk_open(const char *path)
{
	static const char *const folders[] = {"incoming", "private", "public"};
	_cleanup_close_ int fd = -1;

	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return -errno;
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (mkdirat(fd, folders[i], 0700) < 0 && errno != EEXIST)
			return -errno;
	/* debuginfod runs as another user, and is given this folder alone. */
	if (fchmodat(fd, "public", 0755, 0) < 0)
		return -errno;
	return TAKE_FD(fd);
}

int disk_create_incoming(int directory, uint64_t number)
{
	int fd = openat(directory, incoming_name(number).text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd;
}

void disk_remove_incoming(int directory, uint64_t number)
{
	if (unlinkat(directory, incoming_name(number).text, 0) < 0 && errno != ENOENT)
		log_debug_errno(errno, "Cannot remove an unfinished copy from the vault: %m");
}

int disk_empty_incoming(int directory)
{
	_cleanup_(closedirp) DIR *folder = open_folder(directory, "incoming");
	const struct dirent *entry;

	if (!folder)
		return -errno;
	while ((entry = readdir(folder)))
		if (entry->d_name[0] != '.' && unlinkat(dirfd(folder), entry->d_name, 0) < 0)
			log_debug_errno(errno, "Cannot remove an unfinished copy from the vault: %m");
	return 0;
}

int disk_accept_incoming(int directory, uint64_t number, const struct content_hash *hash, bool public)
{
	struct name incoming = incoming_name(number);

	if (fchmodat(directory, incoming.text, public ? 0444 : 0400, 0) < 0)
		return -errno;
	return renameat(directory, incoming.text, directory, copy_name(hash, public).text) < 0 ? -errno : 0;
}

int disk_open_copy(int directory, const struct content_hash *hash)
{
	int fd = openat(directory, copy_name(hash, true).text, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		fd = openat(directory, copy_name(hash, false).text, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int disk_stat_copy(int directory, const struct content_hash *hash, struct disk_copy *ret)
{
	struct stat status;
	bool public = fstatat(directory, copy_name(hash, true).text, &status, 0) == 0;

	if (!public && (errno != ENOENT || fstatat(directory, copy_name(hash, false).text, &status, 0) < 0))
		return negative_errno(errno);
	*ret = (struct disk_copy){
		.public = public,
		.size = (uint64_t)status.st_size,
		.stamp = timespec_ns(&status.st_ctim),
		.mtime_ns = timespec_ns(&status.st_mtim),
	};
	return 0;
}

int disk_publish_copy(int directory, const struct content_hash *hash)
{
	struct name private = copy_name(hash, false);

	if (fchmodat(directory, private.text, 0444, 0) < 0)
		return -errno;
	return renameat(directory, private.text, directory, copy_name(hash, true).text) < 0 ? -errno : 0;
}

int disk_remove_copy(int directory, const struct content_hash *hash)
{
	if (unlinkat(directory, copy_name(hash, true).text, 0) == 0)
		return 0;
	return errno == ENOENT && unlinkat(directory, copy_name(hash, false).text, 0) == 0 ? 0 : -errno;
}

static int walk_folder(int directory, const char *name,
                       int (*visit)(void *userdata, const struct content_hash *hash), void *userdata)
{
	_cleanup_(closedirp) DIR *folder = open_folder(directory, name);
	const struct dirent *entry;
	int r = 0;

	if (!folder)
		return -errno;
	while (r >= 0 && (entry = readdir(folder))) {
		struct content_hash hash;

		if (content_hash_parse(entry->d_name, &hash) >= 0)
			r = visit(userdata, &hash);
	}
	return MIN(r, 0);
}

int disk_walk_copies(int directory, int (*visit)(void *userdata, const struct content_hash *hash),
                     void *userdata)
{
	int r = walk_folder(directory, "private", visit, userdata);

	return r < 0 ? r : walk_folder(directory, "public", visit, userdata);
}

int disk_spare_bytes(int directory, struct disk_reserve reserve, uint64_t *ret)
{
	uint64_t available, kept;
	struct statvfs disk;

	if (fstatvfs(directory, &disk) < 0)
		return negative_errno(errno);
	available = disk.f_bavail * disk.f_frsize;
	kept = disk_reserve_bytes(reserve, disk.f_blocks * disk.f_frsize);
	*ret = available > kept ? available - kept : 0;
	return 0;
}
