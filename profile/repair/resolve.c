/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/resolve.h"

#include "lib/log.h"
#include "profile/repair/origins.h"
#include "profile/repair/path-state.h"
#include "profile/repair/withhold.h"

/* No hook fires for the records that perf makes up. */
static bool is_from_kernel(const struct mapping *mapping)
{
	return mapping_has_identity(mapping) && !mapping->synthesized;
}

static bool is_of_running_process(const struct mapping *mapping)
{
	return mapping_has_identity(mapping) && mapping->synthesized && mapping->pid != 0;
}

static bool is_file(const struct mapping *mapping)
{
	return mapping->kind == MMAP_FILE;
}

static bool is_kernel_or_module(const struct mapping *mapping)
{
	return mapping->kind != MMAP_FILE;
}

static bool was_read_by_perf(const struct mapping *mapping)
{
	return is_kernel_or_module(mapping) || mapping_is_jitted(mapping);
}

static bool is_host_file(const struct mapping *mapping)
{
	return mapping->kind == MMAP_FILE && !mapping->guest;
}

/* `record` read these through the processes too, only sooner. */
static int from_captured(struct id_query *query)
{
	const struct resolve_options *options = query->options;

	return options->captured ? options->ask_captured(options->captured, query, ORIGIN_MAP_FILES) : 0;
}

static const struct {
	const char *name;
	int (*ask)(struct id_query *query);
	bool (*concerns)(const struct mapping *mapping);
} origins[ORIGIN_COUNT] = {
	[ORIGIN_LEDGER] = {"ledger", from_ledger, is_from_kernel},
	[ORIGIN_DAEMON] = {"daemon", from_daemon, is_from_kernel},
	[ORIGIN_CAPTURED] = {"map-files", from_captured, mapping_has_identity}, /* while perf ran */
	[ORIGIN_MAP_FILES] = {"map-files", from_process, is_of_running_process},
	[ORIGIN_FILE] = {"file", from_file, is_file},
	[ORIGIN_VAULT] = {"vault", from_vault, mapping_has_identity},
	[ORIGIN_STORED] = {"stored", from_stats, is_kernel_or_module},
	[ORIGIN_TABLE] = {"table", from_table, was_read_by_perf},
	[ORIGIN_SYMFS] = {"symfs"}, /* from_path() gives this one too */
	[ORIGIN_PATH] = {"path", from_path, is_host_file},
};

const char *origin_name(enum origin origin)
{
	return origins[origin].name;
}

/* That the path leads elsewhere says little if an earlier origin was stopped at the very file. */
static bool says_less(enum reason reason, enum reason earlier)
{
	return (reason == REASON_FILE_GONE || reason == REASON_REPLACED) && earlier != REASON_NONE &&
	       earlier != REASON_NOT_RECORDED && earlier != REASON_FILE_GONE;
}

/* A mapping keeps the reason of the last origin that had something to say. */
static int ask(enum origin origin, struct id_query *query)
{
	_cleanup_free_ enum reason *earlier = calloc(query->n_mappings, sizeof(*earlier));
	int r;

	if (!earlier)
		return log_oom();
	for (size_t i = 0; i < query->n_mappings; i++)
		earlier[i] = TAKE_VALUE(query->mappings[i]->reason, REASON_NONE);

	r = origins[origin].ask(query);

	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];

		if (mapping->reason)
			log_debug("%s: origin '%s' declined: %s (%s)", mapping->path, origins[origin].name,
			          reason_name(mapping->reason), reason_meaning(mapping->reason));
		if (mapping->id.size == 0 && (!mapping->reason || says_less(mapping->reason, earlier[i])))
			mapping->reason = earlier[i];
	}
	return r;
}

int resolve_from(enum origin origin, struct scan *scan, const struct start *start,
                 const struct resolve_options *options)
{
	_cleanup_free_ struct mapping **mappings = calloc(scan->n_mappings + 1, sizeof(struct mapping *));
	struct id_query query = {.mappings = mappings,
	                         .scan = scan,
	                         .perfdata = scan->recording->perfdata,
	                         .start = start,
	                         .options = options};
	size_t n_before = scan->n_mappings;
	int r;

	if (!mappings)
		return log_oom();
	for (size_t i = 0; i < n_before; i++) {
		struct mapping *mapping = scan->mappings[i];

		mapping->in_query = mapping_is_open(mapping) && (!mapping->plain || options->plain) &&
		                    origins[origin].concerns(mapping);
		if (mapping->in_query)
			mappings[query.n_mappings++] = mapping;
	}
	if (query.n_mappings == 0)
		return 0;

	r = ask(origin, &query);
	/* The parts of a mapping that was split have to be counted afresh. */
	return r < 0 || scan->n_mappings == n_before ? r : scan_run(scan);
}

int resolve(struct scan *scan, const struct start *start, const struct resolve_options *options)
{
	int r = 0;

	for (enum origin origin = 0; origin < ORIGIN_COUNT && r >= 0; origin++)
		if (origins[origin].ask)
			r = resolve_from(origin, scan, start, options);
	/* A record with an alias is of use to perf only if the cache gets its file. */
	if (r >= 0)
		r = withhold_misleading_ids(scan, start, options->cache != NULL);
	if (r >= 0)
		path_states_find(scan, start);
	return r;
}
