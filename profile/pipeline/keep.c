/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/keep.h"

#include <assert.h>
#include <signal.h>

#include "profile/pipeline/cover-jits.h"
#include "profile/pipeline/keep-file.h"
#include "profile/recording/progress.h"

/* For the table, the stats and the records that are added. */
#define GROWTH_DIVISOR 16

/* The ID that perf will go by, as far as we can vouch for it. */
static bool has_trusted_id(const struct mapping *mapping)
{
	return mapping_final_id(mapping)->size > 0 ||
	       (mapping->needed && mapping->needed->id.size > 0 && !mapping->needed->guessed);
}

/*
 * For a record without an ID perf reads whatever is at the path, or the file of any record of that path that
 * has one. Where that may be another file, the record gets a path that leads nowhere. It keeps its device and
 * inode, so a later repair can still find the file, and then puts the path back.
 */
static void alias_lost_versions(struct mapping *const *versions, size_t n)
{
	bool any_id = false, any_new_id = false;

	for (size_t i = 0; i < n; i++) {
		any_id |= has_trusted_id(versions[i]);
		any_new_id |= versions[i]->new_id.size > 0;
	}
	for (size_t i = 0; i < n; i++) {
		struct mapping *mapping = versions[i];
		bool is_unlinked = streq(strrchr(mapping->path, ' ') ?: "", " (deleted)");

		if (!mapping_has_identity(mapping) || !mapping->needed || mapping->new_id.size > 0 ||
		    mapping->id.size > 0)
			continue;
		if (any_new_id || (any_id && reason_is_lack_of_id(mapping->reason)))
			mapping->wants_alias = true;
		else if (!has_trusted_id(mapping) && mapping->path_state != PATH_MAY_FIT)
			mapping->wants_alias = !is_unlinked || any_id || mapping->needed->guessed;
	}
}

static void give_aliases(struct analysis *analysis)
{
	struct mapping **all = analysis->scan.mappings;
	size_t n = analysis->scan.n_mappings;

	for (size_t first = 0, end = 0; first < n; first = end) {
		while (end < n && streq(all[end]->path, all[first]->path))
			end++;
		alias_lost_versions(all + first, end - first);
	}
	for (size_t i = 0; i < analysis->scan.n_memory; i++) {
		struct mapping *mapping = analysis->scan.memory[i];

		mapping->wants_alias = mapping->needed && mapping->needed->low_vdso;
	}
}

static void keep_files(struct analysis *analysis, const struct keep_options *options)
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
}

int analysis_keep(struct analysis *analysis, const struct keep_options *options)
{
	int r;

	assert(analysis->places && analysis->symbols);
	if (options->target)
		keep_files(analysis, options);
	if (options->leave_records)
		return 0;

	analysis->kept.changes_records = true;
	give_aliases(analysis);
	r = options->target ? jits_cover(analysis, options) : 0;
	return r < 0 ? r : outcome_collect(&analysis->outcome, &analysis->scan, analysis->plain_too);
}
