/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/keep.h"

#include <assert.h>
#include <signal.h>

#include "lib/fileid/jit-files.h"
#include "lib/log.h"
#include "profile/cache/paths.h"
#include "profile/pipeline/cover-jits.h"
#include "profile/pipeline/keep-file.h"
#include "profile/recording/progress.h"

/* For the table, the stats and the records that are added. */
#define GROWTH_DIVISOR 16

/* Whether a sample needs it, and perf will go by its path or the ID table. A jitdump has no code. */
static bool is_left_without_id(const struct mapping *mapping)
{
	return mapping_has_identity(mapping) && mapping->needed && mapping_final_id(mapping)->size == 0 &&
	       !jit_path_is_dump(mapping->path);
}

static bool would_get_wrong_names(const struct mapping *mapping, bool path_has_id)
{
	const struct needed_file *file = mapping->needed;
	bool is_unlinked = mapping->path[path_length_when_linked(mapping->path)] != '\0';

	if (file->id.size > 0 && !file->guessed)
		return false;
	if (path_has_id && (reason_is_lack_of_id(mapping->reason) || file->guessed))
		return true;
	return mapping->path_state != PATH_MAY_FIT && (!is_unlinked || path_has_id || file->guessed);
}

/*
 * For a record without an ID, perf reads whatever is at the path, or the file of any record of that path that
 * has one. Where that may be another file, the record gets a path that leads nowhere. It keeps its device and
 * inode, so a later repair can still find the file, and then puts the path back.
 */
static void set_versions_apart(struct mapping *const *versions, size_t n)
{
	bool any_id = false, any_left = false;

	for (size_t i = 0; i < n; i++)
		any_id |= versions[i]->id.size > 0 && !mapping_final_alias(versions[i]);
	for (size_t i = 0; i < n; i++) {
		if (!is_left_without_id(versions[i]))
			continue;
		versions[i]->wants_alias = would_get_wrong_names(versions[i], any_id);
		any_left |= !mapping_final_alias(versions[i]);
	}
	/* A content ID must not rub off on a record that perf names rightly. */
	for (size_t i = 0; i < n; i++)
		versions[i]->wants_alias |= any_left && versions[i]->new_id.size > 0;
}

static void give_aliases(struct analysis *analysis)
{
	struct mapping **all = analysis->scan.mappings;
	size_t n = analysis->scan.n_mappings;

	for (size_t first = 0, end = 0; first < n; first = end) {
		while (end < n && streq(all[end]->path, all[first]->path))
			end++;
		set_versions_apart(all + first, end - first);
	}
	for (size_t i = 0; i < n; i++)
		all[i]->wants_alias |= all[i]->needed && mapping_hides_id_from_perf(all[i]);
	for (size_t i = 0; i < analysis->scan.n_memory; i++) {
		struct mapping *mapping = analysis->scan.memory[i];

		mapping->wants_alias = mapping->needed && mapping->needed->low_vdso;
	}
}

static int compare_ids(const void *a, const void *b)
{
	return build_id_compare(a, b);
}

/* The inventory lists a file once for each path and identity that the records give it. */
static int count_binaries(struct analysis *analysis)
{
	const struct inventory *inventory = &analysis->inventory;
	_cleanup_free_ struct build_id *ids = calloc(inventory->n_files + 1, sizeof(*ids));
	size_t n = 0;

	if (!ids)
		return log_oom();
	for (const struct needed_file *file = inventory->files; file < inventory->files + inventory->n_files;
	     file++)
		if (file->kept && (file->kind == MMAP_FILE || file->kind == MMAP_MODULE) &&
		    !file->mappings[0]->over_jit)
			ids[n++] = file->mappings[0]->new_id.size > 0 ? file->mappings[0]->new_id : file->id;
	qsort(ids, n, sizeof(*ids), compare_ids);
	for (size_t i = 0; i < n; i++)
		analysis->kept.binaries += i == 0 || compare_ids(&ids[i - 1], &ids[i]) != 0;
	return 0;
}

static int keep_files(struct analysis *analysis, const struct keep_options *options)
{
	uint64_t size = perfdata_size(analysis->recording.perfdata);
	struct inventory *inventory = &analysis->inventory;

	(void)signal(SIGXFSZ, SIG_IGN);
	if (options->output)
		cache_leave_room(options->target, options->output, size + size / GROWTH_DIVISOR);
	progress_begin("Copying files", PROGRESS_OPEN_ENDED);
	cache_watch_copies(options->target, progress_advance);
	for (size_t i = 0; i < inventory->n_files; i++)
		keep_file(analysis, options, &inventory->files[i]);
	cache_watch_copies(options->target, NULL);
	progress_end();
	return count_binaries(analysis);
}

int analysis_keep(struct analysis *analysis, const struct keep_options *options)
{
	int r;

	assert(analysis->places && analysis->symbols);
	r = options->target ? symbols_check_stubs(analysis->symbols, &analysis->scan) : 0;
	if (r >= 0 && options->target)
		r = keep_files(analysis, options);
	if (r < 0 || options->leave_records)
		return r;

	analysis->kept.changes_records = true;
	give_aliases(analysis);
	r = options->target ? jits_cover(analysis, options) : 0;
	return r < 0 ? r : outcome_collect(&analysis->outcome, &analysis->scan, analysis->plain_too);
}

static bool perf_misses_names(const struct analysis *analysis, struct needed_file *file)
{
	struct found found;

	if (file->kind == MMAP_ANONYMOUS)
		return !jit_needs_no_cover(analysis, file->mappings[0]);
	if (file->only_in_vault || file->kind != MMAP_FILE)
		return file->only_in_vault;
	if (file->id.size == 0 || (perf_mistakes_path(file->path) && !file->mappings[0]->aliased))
		return true;
	if (file->mappings[0]->over_jit || !symbols_sources(analysis->symbols, file).perf_needs_symbol_file)
		return false;
	if (places_open(analysis->places, file, ARTIFACT_SYMBOL_FILE, &found) < 0)
		return true;
	close(found.fd);
	return false;
}

bool analysis_needs_keeping(const struct analysis *analysis)
{
	for (size_t i = 0; !analysis->bundle && i < analysis->inventory.n_files; i++) {
		struct needed_file *file = &analysis->inventory.files[i];

		if (file->gave_names && perf_misses_names(analysis, file))
			return true;
	}
	return false;
}
