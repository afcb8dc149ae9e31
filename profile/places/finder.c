/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/finder.h"

#include "lib/fileid/live.h"
#include "lib/log.h"
#include "profile/cache/binary.h"
#include "profile/cache/stash.h"
#include "profile/capture/jit-maps.h"
#include "profile/places/kernel-files.h"
#include "profile/repair/origins.h"

/* A library may have a mapping for each of thousands of processes, and a few of them are enough to ask. */
#define MAX_PROCESSES 16

void finder_connect(struct finder *finder)
{
	const struct perfdata *perfdata = finder->scan->recording->perfdata;
	_cleanup_free_ uint64_t *ids = calloc(perfdata->events.n_ids + 1, sizeof(*ids));
	sd_id128_t boot = finder->start->this_boot ? boot_id_current() : perfdata->stats.boot;
	int r = -ENOMEM;

	for (size_t i = 0; ids && i < perfdata->events.n_ids; i++)
		ids[i] = perfdata->events.ids[i].id;
	if (ids)
		r = vault_client_new(finder->options->socket, boot, ids, perfdata->events.n_ids,
		                     &finder->vault);
	if (r < 0)
		log_debug_errno(r, "Going on without a vault: %m");
}

void finder_done(struct finder *finder)
{
	vault_client_freep(&finder->vault);
}

static bool is_denial(int error)
{
	return error == -EACCES || error == -EPERM;
}

static bool has_other_pids(const struct finder *finder)
{
	sd_id128_t boot = finder->scan->recording->perfdata->stats.boot;

	return finder->start->other_host || (!sd_id128_is_null(boot) && !boot_id_is_current(boot));
}

static int open_at_path(const struct needed_file *file, const char *root, const char *path)
{
	char full[PATH_MAX];

	if (format_path(full, "%s%.*s", root, path_length_when_linked(path), path) < 0)
		return -ENAMETOOLONG;
	return binary_require_id(file->kind == MMAP_MODULE ? module_open("", full) : file_open_regular(full),
	                         &file->id);
}

int finder_open_on_host(const struct finder *finder, const struct needed_file *file)
{
	bool denied = false;
	int fd;

	if (file->kind == MMAP_KERNEL)
		return kallsyms_open(&file->id);
	if (file->kind == MMAP_VDSO)
		return binary_require_id(vdso_open(), &file->id);

	for (size_t i = 0; i < file->n_mappings; i++) {
		const struct mapping *mapping = file->mappings[i];

		if (i == 0 || !streq(mapping->path, file->mappings[i - 1]->path)) {
			fd = open_at_path(file, "", mapping->path);
			denied |= is_denial(fd);
			if (fd < 0 && finder->options->symfs)
				fd = open_at_path(file, finder->options->symfs, mapping->path);
			if (fd >= 0)
				return fd;
		}
		if (i >= MAX_PROCESSES || file->kind != MMAP_FILE || mapping->pid == 0 ||
		    has_other_pids(finder))
			continue;
		fd = binary_require_id(open_as_mapped(mapping->pid, mapping->start, mapping->path),
		                       &file->id);
		if (fd >= 0)
			return fd;
		denied |= is_denial(fd) && finder->start->this_boot;
	}
	return denied ? -EACCES : -ENOENT;
}

int finder_open_by_id(const struct finder *finder, struct needed_file *file)
{
	enum cache_role role = needed_file_role(file);
	enum reason reason = REASON_NOT_RECORDED;
	int fd, downloaded;

	/* The cached kallsyms may be from an earlier boot, when the modules lay elsewhere. */
	if (file->kind == MMAP_KERNEL && finder->start->this_boot && (fd = kallsyms_open(&file->id)) >= 0)
		return fd;
	fd = perf_cache_open(finder->cache, &file->id, role);
	if (fd >= 0)
		return fd;

	if (file->kind == MMAP_FILE)
		reason = vault_open_by_id(finder->vault, &file->id, &fd);
	if (!reason)
		return fd;
	if (reason != REASON_NOT_RECORDED)
		file->reason = reason;
	if (reason == REASON_ID_CONTESTED)
		return -ENOTUNIQ;

	fd = finder_open_on_host(finder, file);
	if (fd >= 0 || !finder->downloader || role != CACHE_ELF)
		return fd;
	downloaded = download(finder->downloader, &file->id, CACHE_ELF);
	return downloaded >= 0 ? downloaded : fd;
}

int finder_open_debug_file(const struct finder *finder, const struct needed_file *file, int fd)
{
	const uint32_t roots[] = {0, file->mappings[0]->pid};
	int debug;

	if (file->kind != MMAP_FILE)
		return -ENOENT;
	debug = perf_cache_open(finder->cache, &file->id, CACHE_DEBUG);
	for (size_t i = 0; i < ARRAY_SIZE(roots) && debug < 0; i++) {
		_cleanup_close_ int root_fd = open_root_of(roots[i]);

		if (root_fd >= 0)
			debug = binary_open_debug_file(fd, &file->id, root_fd, file->path);
	}
	if (debug < 0 && finder->downloader && !binary_has_symbols(fd))
		return download(finder->downloader, &file->id, CACHE_DEBUG);
	return debug;
}

static enum reason open_through_process(const struct finder *finder, const struct mapping *mapping,
                                        struct open_file *ret)
{
	_cleanup_(live_process_done) struct live_process process = {};
	const struct live_record record = {
		.pid = mapping->pid,
		.address = mapping->start,
		.file = mapping->file,
		.path = mapping->path,
		.mapped_ns = finder->start->ns,
		.synthesized = mapping->synthesized,
	};

	ret->fd = -1;
	/* The other records of a mapping that the kernel wrote may be of other processes, and other versions.
	 */
	if (!mapping_has_identity(mapping) || has_other_pids(finder) ||
	    (!mapping->synthesized && mapping->records > 1))
		return REASON_NO_IDENTITY;
	return live_open(&process, &record, ret);
}

static int open_mapped_version(const struct finder *finder, const struct mapping *mapping)
{
	_cleanup_file_ struct open_file file = {.fd = -1};
	char path[PATH_MAX];
	enum reason reason;
	int fd;

	if (!mapping->plain && !vault_open_by_file(finder->vault, &mapping->file, mapping->path, &fd))
		return fd;
	reason = mapping_open_file(mapping, finder->start, &file);
	if (!reason)
		return TAKE_FD(file.fd);
	open_file_close(&file);
	if (!open_through_process(finder, mapping, &file))
		return TAKE_FD(file.fd);
	if (!finder->options->trust_path && !finder->options->symfs)
		return reason == REASON_NO_PERMISSION ? -EACCES : -ENOENT;
	if (format_path(path, "%s%s", finder->options->symfs ?: "", mapping->path) < 0)
		return -ENAMETOOLONG;
	return file_open_regular(path);
}

int finder_open_by_path(const struct finder *finder, const struct mapping *mapping)
{
	_cleanup_close_ int fd = watcher_open(finder->watcher, mapping);
	struct elfid found;

	if (fd < 0)
		fd = stash_open(finder->cache, finder->scan, mapping);
	if (fd >= 0)
		return TAKE_FD(fd);
	if (mapping->kind == MMAP_ANONYMOUS)
		return has_other_pids(finder) ? -ENOENT : jit_map_open(mapping->pid);

	/* A recording can name any file, and only programs belong in a bundle. */
	fd = open_mapped_version(finder, mapping);
	if (fd >= 0 && (elfid_read(fd, &found) < 0 || found.status == ELFID_NOT_ELF))
		return -ENOEXEC;
	return TAKE_FD(fd);
}

enum risk risk_of_failure(const struct needed_file *file, int error)
{
	if (is_denial(error) || file->reason == REASON_NO_PERMISSION)
		return RISK_NO_PERMISSION;
	if (file->kind == MMAP_ANONYMOUS || error == -ENOEXEC || file->reason == REASON_NOT_ELF)
		return RISK_NO_SYMBOLS;
	if ((file->id.size > 0 && !file->guessed) || file->reason == REASON_NO_ID)
		return RISK_BINARY_GONE;
	return RISK_ID_UNKNOWN;
}
