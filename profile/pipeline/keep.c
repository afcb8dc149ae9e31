/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/keep.h"

#include "lib/log.h"
#include "profile/cache/stash.h"
#include "profile/places/kernel-files.h"

static int check_on_host(const struct finder *finder, const struct needed_file *file)
{
	_cleanup_close_ int fd = -1;

	if (file->kind == MMAP_KERNEL)
		return kallsyms_check(&file->id);
	fd = finder_open_on_host(finder, file);
	return MIN(fd, 0);
}

static enum risk assess_by_id(const struct finder *finder, struct needed_file *file)
{
	_cleanup_close_ int cached = perf_cache_open(finder->cache, &file->id, needed_file_role(file));
	enum reason reason = REASON_NOT_RECORDED;
	int r;

	if (file->guessed)
		return risk_of_failure(file, 0);
	if (cached >= 0 && !perf_cache_is_hard_link(cached))
		return RISK_NONE;

	if (file->kind == MMAP_FILE)
		reason = vault_open_by_id(finder->vault, &file->id, NULL);
	file->only_in_vault = !reason;
	if (!reason)
		return RISK_NONE;
	file->reason = reason == REASON_NOT_RECORDED ? REASON_NONE : reason;
	if (cached >= 0)
		return RISK_HARD_LINK;

	r = check_on_host(finder, file);
	return r >= 0 ? RISK_NOT_COPIED : risk_of_failure(file, r);
}

/* Stock perf finds these only at their path, so they stay at risk even where we have a copy. */
static enum risk assess_by_path(const struct finder *finder, const struct needed_file *file)
{
	_cleanup_close_ int fd = -ENOENT;

	if (file->reason == REASON_NO_ID)
		return RISK_NO_ID;
	if (file->kind == MMAP_ANONYMOUS || file->kind == MMAP_FILE)
		fd = finder_open_by_path(finder, file->mappings[0]);
	if (fd < 0)
		return risk_of_failure(file, fd);
	return file->kind == MMAP_ANONYMOUS ? RISK_JIT_MAP : RISK_NO_ID;
}

void names_assess(const struct finder *finder, struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->n_files; i++) {
		struct needed_file *file = &inventory->files[i];

		if (file->samples > 0 && file->kind != MMAP_OTHER && file->kind != MMAP_KSYMBOL)
			file->risk =
				file->id.size > 0 ? assess_by_id(finder, file) : assess_by_path(finder, file);
	}
}

/* Returns 1 if the cache has the file afterwards, 0 if it is not to be had, or the error of writing. */
static int keep_by_id(const struct finder *finder, struct needed_file *file)
{
	enum cache_role role = needed_file_role(file);
	_cleanup_close_ int fd = perf_cache_open(finder->cache, &file->id, role), debug = -1;
	int r;

	if (file->guessed)
		return 0;
	if (fd < 0 || perf_cache_is_hard_link(fd)) {
		if (fd < 0)
			fd = finder_open_by_id(finder, file);
		if (fd < 0)
			return 0;
		r = perf_cache_add(finder->cache, &file->id, role, file->path, fd);
		if (r < 0)
			return r == -ESTALE || r == -EINVAL ? 0 : r;
	}

	if (perf_cache_has_copy(finder->cache, &file->id, CACHE_DEBUG))
		return 1;
	debug = finder_open_debug_file(finder, file, fd);
	r = debug < 0 ? 0 : perf_cache_add(finder->cache, &file->id, CACHE_DEBUG, file->path, debug);
	return r < 0 && r != -ESTALE ? r : 1;
}

/* Returns 0, or the error of writing. */
static int keep_by_path(const struct finder *finder, const struct needed_file *file)
{
	if (file->kind != MMAP_FILE && file->kind != MMAP_ANONYMOUS)
		return 0;
	for (size_t i = 0; i < file->n_mappings; i++) {
		const struct mapping *mapping = file->mappings[i];
		_cleanup_close_ int fd = stash_open(finder->cache, finder->scan, mapping);
		int r;

		if (fd >= 0)
			continue;
		fd = finder_open_by_path(finder, mapping);
		r = fd < 0 ? 0 : stash_add(finder->cache, finder->scan, mapping, fd);
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return 0;
}

int names_keep(const struct finder *finder, struct inventory *inventory)
{
	int count = 0, error = 0;

	for (size_t i = 0; finder->cache && i < inventory->n_files; i++) {
		struct needed_file *file = &inventory->files[i];
		int r = file->id.size > 0 ? keep_by_id(finder, file) : keep_by_path(finder, file);

		if (r < 0 && error == 0)
			error = log_error_errno(r, "Cannot add %s to the build ID cache in %s: %m",
			                        file->path, finder->cache);
		count += r > 0 && needed_file_role(file) == CACHE_ELF;
	}
	names_assess(finder, inventory);
	return error < 0 ? error : count;
}
