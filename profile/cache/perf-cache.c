/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * `perf buildid-cache` makes hard links. Those move the file's ctime, which bars later repairs, and lose
 * the content when the file is overwritten. So we make copies.
 */
#include "profile/cache/perf-cache.h"

#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "lib/staging.h"
#include "profile/cache/ask-perf.h"
#include "profile/cache/binary.h"

#define CONFIG_KEY "buildid.dir"
#define TO_TOP "../../"

static const char *const role_names[] = {
	[CACHE_ELF] = "elf",
	[CACHE_DEBUG] = "debug",
	[CACHE_VDSO] = "vdso",
	[CACHE_KALLSYMS] = "kallsyms",
};

int cache_entry_make(const struct build_id *id, enum cache_role role, const char *path,
                     struct cache_layout *ret)
{
	char hex[BUILD_ID_HEX_SIZE], linked[PATH_MAX];

	/* An ID of one byte leaves the link without a name. */
	if (id->size < 2)
		return -EINVAL;
	if (role == CACHE_VDSO)
		path = "/[vdso]";
	else if (role == CACHE_KALLSYMS)
		path = "/[kernel.kallsyms]";
	else if (format_path(linked, "%.*s", path_length_when_linked(path), path) == 0 &&
	         path_is_tame(linked))
		path = linked;
	else
		path = "/[other]";

	hex_encode(id->bytes, id->size, hex);
	snprintf(ret->link, sizeof(ret->link), ".build-id/%.2s/%s", hex, hex + 2);
	if (format_path(ret->link_target, TO_TOP "%s/%s", path + 1, hex) < 0)
		return -ENAMETOOLONG;
	return format_path(ret->file, "%s/%s/%s", path + 1, hex, role_names[role]);
}

int perf_cache_open(const char *cache, const struct build_id *id, enum cache_role role)
{
	struct cache_layout entry;
	char path[PATH_MAX];

	if (!cache || cache_entry_make(id, role, "", &entry) < 0)
		return -ENOENT;
	/* perf looks for kallsyms by its full name, and for all else through the link. */
	if (role == CACHE_KALLSYMS)
		return format_path(path, "%s/%s", cache, entry.file) < 0 ? -ENOENT : file_open_regular(path);
	if (format_path(path, "%s/%s/%s", cache, entry.link, role_names[role]) < 0)
		return -ENOENT;
	return binary_require_id(file_open_regular(path), id);
}

bool perf_cache_is_hard_link(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink > 1;
}

bool perf_cache_has_copy(const char *cache, const struct build_id *id, enum cache_role role)
{
	_cleanup_close_ int fd = perf_cache_open(cache, id, role);

	return fd >= 0 && !perf_cache_is_hard_link(fd);
}

/* The ID is in the first page, so a file that is being overwritten can show it and still be cut short. */
static int copy_unchanged(int fd, const struct build_id *id, enum cache_role role, const char *target)
{
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	_cleanup_close_ int checked = -1;
	struct stat before, after;
	int r;

	if (fstat(fd, &before) < 0)
		return -errno;
	r = staging_open(&staging, target, false);
	if (r < 0)
		return r;
	r = copy_content(fd, staging.fd);
	if (r < 0)
		return r;
	/* The kernel's addresses are a secret, so kallsyms stays private. */
	if (role == CACHE_KALLSYMS)
		return staging_commit(&staging, false);

	r = copy_permissions(fd, staging.fd, false);
	if (r < 0)
		return r;
	checked = binary_require_id(file_reopen_regular(staging.fd), id);
	if (checked < 0)
		return checked;
	if (fstat(fd, &after) < 0)
		return -errno;
	if (before.st_size != after.st_size || timespec_ns(&before.st_mtim) != timespec_ns(&after.st_mtim))
		return -ESTALE;
	return staging_commit(&staging, false);
}

int perf_cache_add(const char *cache, const struct build_id *id, enum cache_role role, const char *path,
                   int fd)
{
	char link[PATH_MAX], file[PATH_MAX];
	struct cache_layout entry;
	struct stat status;
	bool has_directory;
	int r;

	r = cache_entry_make(id, role, path, &entry);
	if (r < 0)
		return r;
	if (format_path(link, "%s/%s", cache, entry.link) < 0)
		return -ENAMETOOLONG;

	/* An ID has one directory, which may have been made for another path. */
	has_directory = stat(link, &status) == 0 && S_ISDIR(status.st_mode);
	if (has_directory && role != CACHE_KALLSYMS)
		r = format_path(file, "%s/%s", link, role_names[role]);
	else
		r = format_path(file, "%s/%s", cache, entry.file);
	if (r < 0)
		return r;
	r = make_parents(file, 0755);
	if (r < 0)
		return r;
	r = copy_unchanged(fd, id, role, file);
	if (r < 0 || has_directory)
		return r;

	r = make_parents(link, 0755);
	if (r < 0)
		return r;
	if (unlink(link) < 0 && errno != ENOENT)
		return -errno;
	return symlink(entry.link_target, link) < 0 && errno != EEXIST ? -errno : 0;
}
