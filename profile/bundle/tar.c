/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/bundle/tar.h"

#include <fnmatch.h>
#include <fts.h>
#include <search.h>

#include "lib/fileid/file.h"
#include "lib/libarchive.h"
#include "lib/log.h"
#include "profile/cache/paths.h"

#define COPY_STEP (128 << 10)
#define TAR_BLOCK_SIZE 512

DEFINE_CLEANUP(FTS *, fts_close)

struct linked_member {
	ino_t inode;
	char path[];
};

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
	*tar = (struct tar){.archive = libarchive.archive_write_new(), .name = name, .fd = fd};
	if (!tar->archive)
		return log_oom();
	/* GNU's format takes a name as bytes. Padding the last block would spoil a compressed stream. */
	if (libarchive.archive_write_set_format_gnutar(tar->archive) < ARCHIVE_WARN ||
	    (compression &&
	     libarchive.archive_write_add_filter_by_name(tar->archive, compression) < ARCHIVE_WARN) ||
	    libarchive.archive_write_set_bytes_in_last_block(tar->archive, 1) < ARCHIVE_WARN ||
	    libarchive.archive_write_open_fd(tar->archive, fd) < ARCHIVE_WARN)
		return log_failure(tar);
	return 0;
}

/* `target` is that of a symbolic link, or for a regular file the earlier member that it is a hard link to. */
static int add_header(struct tar *tar, const char *path, const struct stat *status, const char *target)
{
	struct archive_entry *entry = libarchive.archive_entry_new();
	int r;

	if (!entry)
		return log_oom();
	libarchive.archive_entry_set_pathname(entry, path);
	libarchive.archive_entry_set_mode(entry, status->st_mode);
	libarchive.archive_entry_set_size(entry, target ? 0 : status->st_size);
	libarchive.archive_entry_set_mtime(entry, status->st_mtime, 0);
	if (S_ISLNK(status->st_mode))
		libarchive.archive_entry_set_symlink(entry, target);
	else if (target)
		libarchive.archive_entry_set_hardlink(entry, target);
	r = libarchive.archive_write_header(tar->archive, entry);
	libarchive.archive_entry_free(entry);
	return r < ARCHIVE_WARN ? log_failure(tar) : 0;
}

static int add_content(struct tar *tar, const char *from, off_t size)
{
	_cleanup_close_ int fd = file_open_regular(from);
	char buffer[COPY_STEP];

	if (fd < 0)
		return log_error_errno(fd, "Cannot read %s: %m", from);
	tar->bytes += (uint64_t)size;
	for (off_t offset = 0; offset < size;) {
		ssize_t count = pread(fd, buffer, (size_t)MIN(COPY_STEP, size - offset), offset);

		if (count <= 0)
			return log_error_errno(count < 0 ? errno : ESTALE, "Cannot read %s: %m", from);
		if (libarchive.archive_write_data(tar->archive, buffer, (size_t)count) != count)
			return log_failure(tar);
		offset += count;
	}
	return 0;
}

static int compare_inodes(const void *a, const void *b)
{
	return COMPARE(((const struct linked_member *)a)->inode, ((const struct linked_member *)b)->inode);
}

static int add_file(struct tar *tar, const char *path, const FTSENT *node)
{
	struct linked_member *member = malloc(sizeof(*member) + strlen(path) + 1), **first = NULL;

	if (member) {
		member->inode = node->fts_statp->st_ino;
		memcpy(member->path, path, strlen(path) + 1);
		first = tsearch(member, &tar->linked, compare_inodes);
	}
	if (first && *first == member)
		return add_header(tar, path, node->fts_statp, NULL)
		               ?: add_content(tar, node->fts_path, node->fts_statp->st_size);
	free(member);
	return first ? add_header(tar, path, node->fts_statp, (*first)->path) : log_oom();
}

static int add_link(struct tar *tar, const char *path, const FTSENT *node)
{
	char target[PATH_MAX] = {};

	if (readlink(node->fts_path, target, sizeof(target) - 1) < 0)
		return log_error_errno(errno, "Cannot read %s: %m", node->fts_path);
	return add_header(tar, path, node->fts_statp, target);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

int tar_add_tree(struct tar *tar, const char *directory, const char *name, const char *left_out)
{
	_cleanup_(fts_closep) FTS *tree = NULL;
	char top[PATH_MAX];
	FTSENT *node;
	int r = 0;

	if (format_path(top, "%s/%s", directory, name) == 0 && access(top, F_OK) < 0 && errno == ENOENT)
		return 0;
	tree = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_names);
	if (!tree)
		return log_error_errno(errno, "Cannot read %s: %m", top);
	while (r >= 0 && (node = fts_read(tree))) {
		const char *path = node->fts_path + strlen(directory) + 1;

		if (left_out && streq(path, left_out))
			fts_set(tree, node, FTS_SKIP);
		else if (node->fts_info == FTS_F)
			r = add_file(tar, path, node);
		else if (node->fts_info == FTS_SL)
			r = add_link(tar, path, node);
		else if (node->fts_info != FTS_D && node->fts_info != FTS_DP)
			r = log_error_errno(node->fts_errno, "Cannot read %s: %m", node->fts_path);
	}
	return r;
}

int tar_finish(struct tar *tar)
{
	if (libarchive.archive_write_close(tar->archive) < ARCHIVE_WARN)
		return log_failure(tar);
	tar->finished = true;
	return 0;
}

/*
 * tar accepts a file that is empty, or that ends between two members. It does not accept a block of text, in
 * place of a header or in a compressed stream.
 */
void tar_done(struct tar *tar)
{
	if (!tar->archive)
		return;
	if (!tar->finished)
		libarchive.archive_write_fail(tar->archive);
	libarchive.archive_write_free(tar->archive);
	if (!tar->finished)
		dprintf(tar->fd, "%-*s\n", TAR_BLOCK_SIZE - 1, "This bundle was not finished.");
	tdestroy(tar->linked, free);
}
