/* SPDX-License-Identifier: GPL-2.0-only */
/* The places that hold no copy: this host's files, its processes, --symfs and debuginfod. */
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/content-id.h"
#include "lib/fileid/debug-file.h"
#include "lib/fileid/live.h"
#include "lib/fileid/rule.h"
#include "profile/cache/paths.h"
#include "profile/places/kernel-files.h"
#include "profile/places/search.h"
#include "profile/repair/host.h"
#include "profile/repair/origins.h"

/* A library may have a mapping for each of thousands of processes, and a few of them are enough to ask. */
#define MAX_PROCESSES 16
/* From the end of a recording until perf has put its files into the cache. */
#define PERF_LINKING_NS (2 * NS_PER_SECOND)

static void offer(struct search *search, int fd, enum certainty certainty)
{
	search_offer(search, (struct offer){.fd = fd, .certainty = certainty});
}

static int open_below_prefix(const char *path, void *prefix)
{
	char full[PATH_MAX];

	if (format_path(full, "%s%.*s", (const char *)prefix, path_length_when_linked(path), path) < 0)
		return -ENOENT;
	return file_open_regular(full);
}

static void offer_debug_file(struct search *search, int (*open)(const char *, void *), const void *root)
{
	const char *mapped = search->file->path;
	char path[PATH_MAX];
	const struct debug_search debug = {
		.binary = search->binary, .path = path, .open = open, .userdata = (void *)root};

	if (format_path(path, "%.*s", path_length_when_linked(mapped), mapped) == 0)
		offer(search,
		      (search->artifact == ARTIFACT_DEBUG ? debug_file_find : debug_alt_file_find)(&debug),
		      CERTAINTY_CLAIM);
}

/* Whether the file has been as it is since before the recording. perf's own link moves the ctime. */
static bool is_unchanged(int fd, const struct start *start)
{
	struct stat status;

	if (start->other_host || fstat(fd, &status) < 0)
		return false;
	return timespec_ns(&status.st_ctim) < start->ns ||
	       (status.st_nlink > 1 && timespec_ns(&status.st_mtim) < start->ns &&
	        timespec_ns(&status.st_ctim) < start->end_ns + PERF_LINKING_NS);
}

static void offer_by_path(struct search *search, const char *prefix)
{
	const struct needed_file *file = search->file;

	for (size_t i = 0; i < file->n_mappings && (i == 0 || search->best.fd < 0); i++) {
		const char *path = file->mappings[i]->path;
		bool proven;
		int fd;

		if (i > 0 && streq(path, file->mappings[i - 1]->path))
			continue;
		fd = file->kind == MMAP_MODULE ? module_open(prefix, path)
		                               : open_below_prefix(path, (void *)prefix);
		proven = fd >= 0 && !prefix[0] && file->id.size > 0 &&
		         is_unchanged(fd, search->places->config.start);
		offer(search, fd, proven ? CERTAINTY_PROOF : CERTAINTY_CLAIM);
	}
}

/* `perf inject --jit` makes its objects after the recording, and names each by its inode. */
static enum reason open_injected_object(const struct mapping *mapping, struct open_file *ret)
{
	struct file_id id = mapping->file;
	enum reason reason = open_file_at(ret, mapping->path);

	id.generation = 0;
	return reason ?: file_has_id(&ret->state, &id) ? REASON_NONE : REASON_FILE_GONE;
}

/* Without an ID, only the rule for IDs can show that the file at the path is the one that ran. */
static void offer_by_identity(struct search *search)
{
	const struct mapping *mapping = search->file->mappings[0];
	_cleanup_file_ struct open_file file = {.fd = -1};
	enum reason reason = mapping_is_jitted(mapping)
	                             ? open_injected_object(mapping, &file)
	                             : mapping_open_file(mapping, search->places->config.start, &file);

	if (!reason)
		offer(search, TAKE_FD(file.fd), CERTAINTY_PROOF);
	else if (reason == REASON_NO_PERMISSION)
		offer(search, -EACCES, CERTAINTY_CLAIM);
}

static void offer_kallsyms(struct search *search)
{
	bool own_boot = boot_id_is_current(search->places->boot);

	/* An earlier copy names the kernel's own code just as well, so the names stay held. */
	if (search_wants(search, own_boot ? CERTAINTY_PROOF : CERTAINTY_CLAIM))
		search_offer(search, (struct offer){.fd = kallsyms_open(&search->file->id),
		                                    .certainty = own_boot ? CERTAINTY_PROOF : CERTAINTY_CLAIM,
		                                    .held = search->best.fd >= 0 && search->best.held});
}

static void offer_vdso(struct search *search)
{
	const struct places *places = search->places;
	const struct build_id *kernel = &places->config.scan->recording->perfdata->stats.kernel;
	struct build_id running = host_build_id(NULL);

	if (search->best.fd < 0 && (search->file->id.size > 0 || boot_id_is_current(places->boot) ||
	                            (kernel->size > 0 && build_id_compare(kernel, &running) == 0)))
		offer(search, search->file->mappings[0]->low_vdso ? vdso32_open() : vdso_open(),
		      CERTAINTY_PROOF);
}

void look_on_host(struct search *search)
{
	const struct needed_file *file = search->file;

	if (search_is_for_jit(search))
		look_for_jit_on_host(search);
	else if (search->artifact == ARTIFACT_KALLSYMS)
		offer_kallsyms(search);
	else if (search_is_for_debug(search))
		offer_debug_file(search, open_below_prefix, "");
	else if (search->artifact != ARTIFACT_BINARY)
		return;
	else if (file->kind == MMAP_VDSO)
		offer_vdso(search);
	else if (file->id.size > 0)
		offer_by_path(search, "");
	else
		offer_by_identity(search);
}

static void offer_mapped_version(struct search *search, const struct mapping *mapping)
{
	_cleanup_(live_process_done) struct live_process process = {};
	_cleanup_file_ struct open_file file = {.fd = -1};
	const struct live_record record = {
		.pid = mapping->pid,
		.address = mapping->start,
		.file = mapping->file,
		.path = mapping->path,
		.mapped_ns = search->places->config.start->ns,
		.synthesized = mapping->synthesized,
	};

	/* The kernel's other records of the mapping may be of other processes, and other versions. */
	if (mapping_has_identity(mapping) && (mapping->synthesized || mapping->records == 1) &&
	    !live_open(&process, &record, &file))
		offer(search, TAKE_FD(file.fd), CERTAINTY_PROOF);
}

static bool is_same_in_proc(uint32_t a, uint32_t b, const char *name)
{
	char path[PROC_PATH_SIZE];
	struct stat left, right;

	return stat(proc_path(a, name, path), &left) == 0 && stat(proc_path(b, name, path), &right) == 0 &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

/* Most processes see the files that we see, or that the last one saw. */
static void offer_debug_file_in_roots(struct search *search)
{
	const struct needed_file *file = search->file;
	uint32_t last = 0;

	for (size_t i = 0; i < MIN(file->n_mappings, MAX_PROCESSES) && search_wants(search, CERTAINTY_CLAIM);
	     i++) {
		uint32_t pid = file->mappings[i]->pid;
		_cleanup_close_ int root_fd = proc_open(pid, "root", O_PATH | O_DIRECTORY);

		if (root_fd < 0 ||
		    (is_same_in_proc(pid, last, "ns/mnt") && is_same_in_proc(pid, last, "root")))
			continue;
		last = pid;
		offer_debug_file(search, open_below_root, &root_fd);
	}
}

static void offer_from_process(struct search *search, const struct mapping *mapping)
{
	int fd;

	if (search->file->id.size == 0) {
		offer_mapped_version(search, mapping);
	} else {
		fd = open_as_mapped(mapping->pid, mapping->start, mapping->path);
		/* Unless the boot is known, the process that refuses may be any. */
		if (fd >= 0 || search->places->config.start->this_boot)
			offer(search, fd, CERTAINTY_LIKELY);
	}
}

void look_in_process(struct search *search)
{
	const struct needed_file *file = search->file;

	if (search->places->other_pids)
		return;
	if (search_is_for_jit(search))
		look_for_jit_in_process(search);
	if (file->kind == MMAP_FILE && search_is_for_debug(search))
		offer_debug_file_in_roots(search);
	if (file->kind != MMAP_FILE || search->artifact != ARTIFACT_BINARY)
		return;
	for (size_t i = 0; i < MIN(file->n_mappings, MAX_PROCESSES) && search_wants(search, CERTAINTY_LIKELY);
	     i++)
		if (file->mappings[i]->pid != 0)
			offer_from_process(search, file->mappings[i]);
}

/* Where nothing else shows which file ran, the user's word does: --symfs, or --trust-path for the host's. */
void look_below_symfs(struct search *search)
{
	const struct resolve_options *options = search->places->config.options;
	const struct needed_file *file = search->file;

	if (search_is_for_debug(search) && options->symfs)
		offer_debug_file(search, open_below_prefix, options->symfs);
	if (search->artifact != ARTIFACT_BINARY || file->kind == MMAP_VDSO)
		return;
	if (file->id.size == 0 && (file->reason == REASON_SEVERAL_VERSIONS || strstr(file->path, "/../")))
		return;
	if (options->symfs || (options->trust_path && file->id.size == 0))
		offer_by_path(search, options->symfs ?: "");
}

void look_in_debuginfod(struct search *search)
{
	struct downloader *downloader = search->places->config.downloader;
	const struct needed_file *file = search->file;
	struct elfid binary;

	if (!downloader || file->kind == MMAP_VDSO || search->best.fd >= 0)
		return;
	if (search->artifact == ARTIFACT_BINARY && file->id.size > 0 && !build_id_is_content_id(&file->id))
		offer(search, download(downloader, &file->id, CACHE_ELF), CERTAINTY_CLAIM);
	if (search->artifact == ARTIFACT_DEBUG_ALT)
		offer(search, download(downloader, &search->alt_id, CACHE_DEBUG), CERTAINTY_CLAIM);
	/* The servers know the linker's ID, also where the recording has a content ID in its place. */
	if (search->artifact == ARTIFACT_DEBUG && !search->binary_outline.has_symtab &&
	    elfid_read(search->binary, &binary) >= 0 && binary.status == ELFID_FOUND &&
	    !build_id_is_content_id(&binary.id))
		offer(search, download(downloader, &binary.id, CACHE_DEBUG), CERTAINTY_CLAIM);
}
