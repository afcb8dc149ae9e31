/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/bundle/tar.h"

#include <fnmatch.h>
#include <fts.h>

#include "lib/fileid/file.h"
#include "lib/libarchive.h"
#include "lib/log.h"
#include "profile/cache/paths.h"

#define COPY_STEP (128 << 10)

DEFINE_CLEANUP(FTS *, fts_close)

static int log_failure(const struct tar *tar)
{
	int error = libarchive.archive_errno(tar->archive);

	if (error > 0)
		return log_error_errno(error, "Cannot write %s: %m", tar->name);
	return log_error_errno(EIO, "Cannot write %s: %s", tar->name,
	                       libarchive.archive_error_string(tar->archive) ?: "libarchive failed");
}

/* Returns NULL for none. */
static const char *choose_compression(const char *name)
{
	static const char *const choices[][2] = {
		{"*.tar", NULL}, {"*.gz", "gzip"}, {"*.tgz", "gzip"}, {"*.xz", "xz"}, {"*.bz2", "bzip2"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		if (fnmatch(choices[i][0], name, 0) == 0)
			return choices[i][1];
	return "zstd";
}

int tar_open(struct tar *tar, const char *name, int fd)
{
	const char *compression = choose_compression(name);
	int r;

	r = libarchive_load();
	if (r < 0)
		return r;
	*tar = (struct tar){libarchive.archive_write_new(), name};
	if (!tar->archive)
		return log_oom();
	/* GNU's format takes a name as bytes. The last block is not padded, which would spoil the compressed
	 * stream. */
	if (libarchive.archive_write_set_format_gnutar(tar->archive) < ARCHIVE_WARN ||
	    (compression &&
	     libarchive.archive_write_add_filter_by_name(tar->archive, compression) < ARCHIVE_WARN) ||
	    libarchive.archive_write_set_bytes_in_last_block(tar->archive, 1) < ARCHIVE_WARN ||
	    libarchive.archive_write_open_fd(tar->archive, fd) < ARCHIVE_WARN)
		return log_failure(tar);
	return 0;
}

static int add_header(struct tar *tar, const char *path, mode_t mode, off_t size, const char *target)
{
	struct archive_entry *entry = libarchive.archive_entry_new();
	int r;

	if (!entry)
		return log_oom();
	libarchive.archive_entry_set_pathname(entry, path);
	libarchive.archive_entry_set_mode(entry, mode);
	libarchive.archive_entry_set_size(entry, size);
	libarchive.archive_entry_set_mtime(entry, time(NULL), 0);
	if (target)
		libarchive.archive_entry_set_symlink(entry, target);
	r = libarchive.archive_write_header(tar->archive, entry);
	libarchive.archive_entry_free(entry);
	return r < ARCHIVE_WARN ? log_failure(tar) : 0;
}

int tar_add_file(struct tar *tar, const char *path, int fd, mode_t mode)
{
	char buffer[COPY_STEP];
	struct stat status;
	int r;

	if (fstat(fd, &status) < 0)
		return log_error_errno(errno, "Cannot read %s for the bundle: %m", path);
	r = add_header(tar, path, S_IFREG | mode, status.st_size, NULL);
	if (r < 0)
		return r;

	for (off_t offset = 0; offset < status.st_size;) {
		ssize_t size = pread(fd, buffer, (size_t)MIN(COPY_STEP, status.st_size - offset), offset);

		if (size < 0)
			return log_error_errno(errno, "Cannot read %s for the bundle: %m", path);
		if (size == 0)
			return log_error_errno(ESTALE, "%s has changed while it was put into the bundle",
			                       path);
		if (libarchive.archive_write_data(tar->archive, buffer, (size_t)size) != size)
			return log_failure(tar);
		offset += size;
	}
	return 0;
}

int tar_add_link(struct tar *tar, const char *path, const char *target)
{
	return add_header(tar, path, S_IFLNK | 0777, 0, target);
}

int tar_add_tree(struct tar *tar, const char *path, const char *from)
{
	_cleanup_(fts_closep) FTS *tree =
		fts_open((char *[]){(char *)from, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	const FTSENT *node;

	if (!tree)
		return log_error_errno(errno, "Cannot read %s: %m", from);
	while ((node = fts_read(tree))) {
		_cleanup_close_ int fd = -1;
		char member[PATH_MAX];
		int r;

		if (node->fts_info == FTS_D || node->fts_info == FTS_DP)
			continue;
		r = format_path(member, "%s%s", path, node->fts_path + strlen(from));
		fd = r < 0 ? r : file_open_regular(node->fts_path);
		if (fd < 0)
			return log_error_errno(fd, "Cannot read %s: %m", node->fts_path);
		r = tar_add_file(tar, member, fd, 0600);
		if (r < 0)
			return r;
	}
	return 0;
}

int tar_finish(struct tar *tar)
{
	return libarchive.archive_write_close(tar->archive) < ARCHIVE_WARN ? log_failure(tar) : 0;
}

void tar_done(struct tar *tar)
{
	if (tar->archive)
		libarchive.archive_write_free(tar->archive);
}
