/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/bundle/unpack.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "lib/libarchive.h"
#include "lib/log.h"
#include "profile/recording/perfdata/open.h"

#define READ_SIZE (128 << 10)
#define TAR_MAGIC_OFFSET 257
#define MAX_DEPTH 256
/* What is unpacked is removed by its path, which has the name of the temporary directory in front. */
#define MAX_PATH_LENGTH (PATH_MAX - NAME_MAX)

struct unpacking {
	struct archive *reader;
	const char *name;
	int top;
	uint64_t bytes, names;
};

/* A name in a directory below the top. */
struct member_place {
	int directory;
	char name[NAME_MAX + 1];
};

static void unpacking_done(struct unpacking *unpacking)
{
	if (unpacking->reader)
		libarchive.archive_read_free(unpacking->reader);
}

static void member_place_done(struct member_place *place)
{
	closep(&place->directory);
}

static ssize_t peek(int fd, void *to, size_t size)
{
	ssize_t count = pread(fd, to, size, 0);
	int ends[2];

	if (count >= 0 || pipe2(ends, O_CLOEXEC) < 0)
		return count;
	count = tee(fd, ends[1], size, 0);
	if (count > 0)
		count = read(ends[0], to, size);
	close(ends[0]);
	close(ends[1]);
	return count;
}

bool tar_may_be(int fd)
{
	char start[TAR_MAGIC_OFFSET + sizeof("ustar")] = {};

	if (peek(fd, start, sizeof(start) - 1) <= 0 || strncmp(start, "PERFILE2", strlen("PERFILE2")) == 0)
		return false;
	return magic_is_of_compression(start) || streq(start + TAR_MAGIC_OFFSET, "ustar");
}

static int log_damage(const struct unpacking *unpacking)
{
	return log_error_errno(EBADMSG, "%s is damaged or cut short: %s", unpacking->name,
	                       libarchive.archive_error_string(unpacking->reader) ?: "libarchive failed");
}

/* Makes the directories on the way, and goes through no link. Returns -EXDEV for a path that leads out. */
static int find_place(struct unpacking *unpacking, const char *path, struct member_place *ret)
{
	if (!path || path[0] == '/')
		return -EXDEV;
	if (strlen(path) > MAX_PATH_LENGTH)
		return -ENAMETOOLONG;
	ret->directory = fcntl(unpacking->top, F_DUPFD_CLOEXEC, 3);
	for (unsigned depth = 0; ret->directory >= 0; depth++) {
		size_t length = strcspn(path, "/");
		_cleanup_close_ int parent = -1;

		if (length > NAME_MAX || depth > MAX_DEPTH)
			return -ENAMETOOLONG;
		snprintf(ret->name, sizeof(ret->name), "%.*s", (int)length, path);
		if (streq(ret->name, ".."))
			return -EXDEV;
		path += length + strspn(path + length, "/");
		if (!path[0])
			return 0;

		parent = TAKE_FD(ret->directory);
		unpacking->names += mkdirat(parent, ret->name, 0700) == 0;
		ret->directory = openat(parent, ret->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return errno == ENOTDIR ? -EXDEV : -errno;
}

/* Zeros pack to nothing, so they take no room here either. Returns -EBADMSG if reading failed. */
static int write_content(const struct unpacking *unpacking, const struct member_place *place, int64_t size)
{
	_cleanup_close_ int fd =
		openat(place->directory, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	char piece[READ_SIZE];
	struct statvfs disk;
	ssize_t count;

	if (fd < 0 || ftruncate(fd, size) < 0)
		return -errno;
	for (off_t offset = 0;
	     (count = libarchive.archive_read_data(unpacking->reader, piece, sizeof(piece))) > 0;
	     offset += count) {
		ssize_t written;

		if (piece[0] == 0 && memcmp(piece, piece + 1, (size_t)count - 1) == 0)
			continue;
		if (fstatvfs(fd, &disk) == 0 && disk.f_blocks > 0 &&
		    disk.f_bavail * disk.f_frsize < 8 * sizeof(piece))
			return -ENOSPC;
		written = pwrite(fd, piece, (size_t)count, offset);
		if (written != count)
			return written < 0 ? -errno : -ENOSPC;
	}
	return count < 0 ? -EBADMSG : 0;
}

static int unpack_member(struct unpacking *unpacking, struct archive_entry *entry)
{
	_cleanup_(member_place_done) struct member_place place = {.directory = -1},
							 original = {.directory = -1};
	const char *same = libarchive.archive_entry_hardlink(entry);
	const char *target = libarchive.archive_entry_symlink(entry);
	int r;

	r = find_place(unpacking, libarchive.archive_entry_pathname(entry), &place);
	if (r >= 0 && same)
		r = find_place(unpacking, same, &original);
	if (r < 0 || (!same && !target && libarchive.archive_entry_filetype(entry) != AE_IFREG))
		return r;

	/* As with tar, the later of two members with one name counts. */
	(void)unlinkat(place.directory, place.name, 0);
	if (same)
		return linkat(original.directory, original.name, place.directory, place.name, 0) < 0 ? -errno
		                                                                                     : 0;
	if (target)
		return symlinkat(target, place.directory, place.name) < 0 ? -errno : 0;
	return write_content(unpacking, &place, libarchive.archive_entry_size(entry));
}

static int take_member(struct unpacking *unpacking, struct archive_entry *entry)
{
	const char *path = libarchive.archive_entry_pathname(entry) ?: "";
	uint64_t size = (uint64_t)libarchive.archive_entry_size(entry);
	int r;

	if (size > UNPACK_MAX_BYTES - unpacking->bytes || ++unpacking->names > UNPACK_MAX_NAMES)
		return log_error_errno(
			EFBIG,
			"%s is too large: the limit is %d GiB and %d files when unpacked. If you "
			"trust it, unpack it with tar and give the directory.",
			unpacking->name, (int)(UNPACK_MAX_BYTES >> 30), UNPACK_MAX_NAMES);
	unpacking->bytes += size;

	r = unpack_member(unpacking, entry);
	if (r == -EXDEV)
		return log_error_errno(r, "%s is refused: its member %s leads outside it", unpacking->name,
		                       path);
	if (r == -EBADMSG)
		return log_damage(unpacking);
	return r < 0 ? log_error_errno(r, "Cannot unpack %.200s from %s into $TMPDIR: %m", path,
	                               unpacking->name)
	             : 0;
}

int tar_unpack(int fd, const char *name, int directory)
{
	_cleanup_(unpacking_done) struct unpacking unpacking = {.name = name, .top = directory};
	struct archive_entry *entry;
	int r;

	r = libarchive_load();
	if (r < 0)
		return r;
	unpacking.reader = libarchive.archive_read_new();
	if (!unpacking.reader)
		return log_oom();
	libarchive.archive_read_support_filter_bzip2(unpacking.reader);
	libarchive.archive_read_support_filter_gzip(unpacking.reader);
	libarchive.archive_read_support_filter_xz(unpacking.reader);
	libarchive.archive_read_support_filter_zstd(unpacking.reader);
	libarchive.archive_read_support_format_tar(unpacking.reader);
	if (libarchive.archive_read_open_fd(unpacking.reader, fd, READ_SIZE) != ARCHIVE_OK)
		return libarchive.archive_errno(unpacking.reader) == EILSEQ ? 0 : log_damage(&unpacking);

	while ((r = libarchive.archive_read_next_header(unpacking.reader, &entry)) == ARCHIVE_OK ||
	       r == ARCHIVE_WARN) {
		r = take_member(&unpacking, entry);
		if (r < 0)
			return r;
	}
	return r == ARCHIVE_EOF ? 1 : log_damage(&unpacking);
}
