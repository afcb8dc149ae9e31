/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "lib/log.h"

#define KEEP_FREE_PERCENT 15
#define KEEP_FREE_MAX (UINT64_C(4) << 30)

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

/* Without `is_known` it removes everything. */
static int clean_folder(int directory, const char *folder,
                        int (*is_known)(void *userdata, const struct content_hash *hash), void *userdata)
{
	_cleanup_close_ int fd = openat(directory, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(closedirp) DIR *entries = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;

	if (!entries)
		return -errno;
	TAKE_FD(fd);
	while ((entry = readdir(entries))) {
		struct content_hash hash;
		int r = 0;

		if (entry->d_name[0] == '.')
			continue;
		if (is_known && content_hash_parse(entry->d_name, &hash) >= 0)
			r = is_known(userdata, &hash);
		if (r < 0)
			return r;
		if (r == 0 && unlinkat(dirfd(entries), entry->d_name, 0) < 0)
			log_debug_errno(errno, "Cannot remove %s/%s from the vault: %m", folder,
			                entry->d_name);
	}
	return 0;
}

int disk_open(const char *path)
{
	static const char *const folders[] = {"incoming", "private", "public"};
	_cleanup_close_ int fd = -1;
	int r;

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
	r = clean_folder(fd, "incoming", NULL, NULL);
	return r < 0 ? r : TAKE_FD(fd);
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

int disk_publish_copy(int directory, const struct content_hash *hash)
{
	struct name private = copy_name(hash, false);

	if (fchmodat(directory, private.text, 0444, 0) < 0)
		return errno == ENOENT ? 0 : -errno;
	return renameat(directory, private.text, directory, copy_name(hash, true).text) < 0 ? -errno : 0;
}

int disk_remove_copy(int directory, const struct content_hash *hash)
{
	for (int public = 0; public <= 1; public ++)
		if (unlinkat(directory, copy_name(hash, public).text, 0) < 0 && errno != ENOENT)
			return -errno;
	return 0;
}

int disk_remove_strays(int directory, int (*is_known)(void *userdata, const struct content_hash *hash),
                       void *userdata)
{
	int r = clean_folder(directory, "private", is_known, userdata);

	return r < 0 ? r : clean_folder(directory, "public", is_known, userdata);
}

int disk_spare_bytes(int directory, uint64_t keep_free, int64_t *ret)
{
	struct statvfs disk;

	if (fstatvfs(directory, &disk) < 0)
		return -errno;
	if (keep_free == 0)
		keep_free = MIN(disk.f_blocks * disk.f_frsize / 100 * KEEP_FREE_PERCENT, KEEP_FREE_MAX);
	*ret = (int64_t)(disk.f_bavail * disk.f_frsize) - (int64_t)keep_free;
	return 0;
}
