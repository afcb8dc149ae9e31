/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/pack.h"

#include <inttypes.h>

#include "lib/log.h"
#include "profile/cache/binary.h"

#define CACHE ".debug/"

struct bundle {
	struct tar *tar;
	const struct finder *finder;
	struct bundle_contents contents;
};

static int add_to_cache(struct bundle *bundle, const struct needed_file *file, enum cache_role role, int fd)
{
	char member[PATH_MAX], link[PATH_MAX];
	struct cache_layout entry;
	int r;

	if (cache_entry_make(&file->id, role, file->path, &entry) < 0 ||
	    format_path(member, CACHE "%s", entry.file) < 0 || format_path(link, CACHE "%s", entry.link) < 0)
		return log_error_errno(ENAMETOOLONG, "Cannot put %s into the bundle: %m", file->path);
	r = tar_add_file(bundle->tar, member, fd, role == CACHE_KALLSYMS ? 0600 : 0644);
	if (r < 0 || role == CACHE_DEBUG)
		return r;
	r = tar_add_link(bundle->tar, link, entry.link_target);
	if (r < 0 || role != CACHE_KALLSYMS)
		return r;
	bundle->contents.kallsyms = true;
	return tar_add_link(bundle->tar, "kallsyms", member);
}

static int add_by_id(struct bundle *bundle, struct needed_file *file)
{
	_cleanup_close_ int fd = -1, debug = -1;
	int r;

	/* No name is better than a wrong one. An ID of one byte has no place in perf's cache. */
	fd = file->guessed || file->id.size < 2 ? -ENOENT : finder_open_by_id(bundle->finder, file);
	if (fd < 0) {
		file->risk = risk_of_failure(file, fd);
		return 0;
	}
	r = add_to_cache(bundle, file, needed_file_role(file), fd);
	if (r < 0)
		return r;
	bundle->contents.binaries += file->kind != MMAP_KERNEL;

	debug = finder_open_debug_file(bundle->finder, file, fd);
	if (debug < 0)
		return 0;
	bundle->contents.debug_files++;
	return add_to_cache(bundle, file, CACHE_DEBUG, debug);
}

static bool is_same_file(int a, int b)
{
	struct stat left, right;

	if (fstat(a, &left) == 0 && fstat(b, &right) == 0 && left.st_dev == right.st_dev &&
	    left.st_ino == right.st_ino)
		return true;
	return file_contents_equal(a, b);
}

/* A path has room for one file, which would give the samples of any other version wrong names. */
static int open_only_version(const struct finder *finder, struct needed_file *file)
{
	_cleanup_close_ int first = finder_open_by_path(finder, file->mappings[0]);

	for (size_t i = 1; first >= 0 && i < file->n_mappings; i++) {
		_cleanup_close_ int other = finder_open_by_path(finder, file->mappings[i]);

		if (other < 0)
			return other;
		if (!is_same_file(first, other)) {
			file->reason = REASON_SEVERAL_VERSIONS;
			return -ENOTUNIQ;
		}
	}
	return TAKE_FD(first);
}

static int add_by_path(struct bundle *bundle, struct needed_file *file)
{
	_cleanup_close_ int fd = -ENOENT;
	const char *path = file->path;
	char map[32];

	if (file->kind == MMAP_ANONYMOUS) {
		snprintf(map, sizeof(map), "/tmp/perf-%" PRIu32 ".map", file->mappings[0]->pid);
		path = map;
	}
	if ((file->kind == MMAP_FILE || file->kind == MMAP_ANONYMOUS) && path_is_tame(path))
		fd = open_only_version(bundle->finder, file);
	if (fd < 0) {
		file->risk = risk_of_failure(file, fd);
		return 0;
	}
	*(file->kind == MMAP_ANONYMOUS ? &bundle->contents.jit_maps : &bundle->contents.binaries) += 1;
	return tar_add_file(bundle->tar, path + 1, fd, 0644);
}

int bundle_add_files(struct tar *tar, const struct finder *finder, struct inventory *inventory,
                     struct bundle_contents *ret)
{
	struct bundle bundle = {tar, finder};
	int r = 0;

	for (size_t i = 0; i < inventory->n_files && r >= 0; i++) {
		struct needed_file *file = &inventory->files[i];

		if (file->kind != MMAP_OTHER && file->kind != MMAP_KSYMBOL)
			r = file->id.size > 0 ? add_by_id(&bundle, file) : add_by_path(&bundle, file);
	}
	*ret = bundle.contents;
	return r;
}
