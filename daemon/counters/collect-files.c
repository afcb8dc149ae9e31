/* SPDX-License-Identifier: GPL-2.0-only */
#include <bpf/bpf.h>

#include "daemon/counters/tables.h"
#include "daemon/shared/bpf-map.h"

/* Paths can have 4 KiB each, so the number of rows alone does not bound the memory well. */
#define PATH_BYTES_PER_ROW 128
#define MIN_PATH_BYTES (1U << 20)
/* Well over what the ledger's thread takes to write a change. */
#define WRITING_NS (30 * NS_PER_SECOND)

void collect_result(struct collector_config *config, const struct sighting_key *key,
                    const struct id_result *result)
{
	struct sighting *sighting = model_find_sighting(config->model, key);

	if (!sighting || !sighting->path)
		return;
	if (model_set_result(config->model, sighting, result))
		config->file_read(config->journal, sighting);
	saved_update_sighting(config->saved, sighting);
	config->saved->state.tally = config->model->tally;
	saved_put_state(config->saved);
}

static void find_reason(struct collector_config *config, const struct sighting_note *note)
{
	if (is_shared_memory(&note->key.version))
		collect_result(config, &note->key, &(struct id_result){.reason = REASON_SHARED_MEMORY});
	else
		recovery_submit(config->recovery, note);
}

int collect_note(struct collector_config *config, const struct sighting_note *note)
{
	struct sighting *sighting;
	int r = model_describe(config->model, note, &sighting);

	if (r <= 0)
		return r;
	saved_name_cgroup(config->saved, sighting->cgroup);
	saved_put_note(config->saved, note);
	find_reason(config, note);
	return 0;
}

static int add_row(const void *key, const void *value, void *userdata)
{
	const struct sighting_row *row = value;
	struct collector_config *config = userdata;

	return model_add_row(config->model, &row->key, &row->counts);
}

static void on_changed(struct sighting *sighting, void *userdata)
{
	struct collector_config *config = userdata;

	saved_name_cgroup(config->saved, sighting->cgroup);
	if (!is_shared_memory(&sighting->key.version))
		recovery_seen(config->recovery, &sighting->key, &sighting->counts, &sighting->result);
}

static int walk_rows(struct collector_config *config,
                     int (*visit)(const void *key, const void *value, void *userdata))
{
	return map_walk(config->saved->fds[FD_SIGHTINGS], sizeof(uint64_t), sizeof(struct sighting_row),
	                visit, config);
}

int collect_file_rows(struct collector_config *config)
{
	return walk_rows(config, add_row);
}

void commit_file_rows(struct collector_config *config)
{
	model_commit_rows(config->model, on_changed, config);
}

static int restore_sighting(const void *key, const void *value, void *userdata)
{
	const struct saved_sighting *saved = value;
	struct collector_config *config = userdata;
	struct sighting *sighting;
	struct sighting_note note;
	int r;

	saved_sighting_note(saved, &note);
	r = model_describe(config->model, &note, &sighting);
	if (r < 0)
		return r;
	saved_name_cgroup(config->saved, sighting->cgroup);
	sighting->heritage = saved->heritage;
	sighting->cgroup->faults += saved->heritage.faults;
	sighting->cgroup->missing += saved->heritage.missing;
	sighting->result = saved->result;
	if (!saved->result.reason)
		find_reason(config, &note);
	return 0;
}

int restore_files(struct collector_config *config)
{
	const struct saved_state *state = &config->saved->state;

	/* Rows that were evicted just before a kill may never have reached the ledger. */
	if (state->evicted_ns != 0 && state->checked_ns < state->evicted_ns + WRITING_NS)
		recovery_blind(config->recovery, 0, state->evicted_ns);
	return map_walk(config->saved->fds[FD_SAVED_SIGHTINGS], sizeof(struct sighting_key),
	                sizeof(struct saved_sighting), restore_sighting, config);
}

static int take_doomed_row(const void *key, const void *value, void *userdata)
{
	struct sighting_row row = *(const struct sighting_row *)value;
	struct collector_config *config = userdata;
	struct sighting *sighting = model_find_sighting(config->model, &row.key);

	if (!sighting || !sighting->doomed ||
	    bpf_map_lookup_and_delete_elem(config->saved->fds[FD_SIGHTINGS], key, &row) < 0)
		return 0;
	return add_row(key, &row, config);
}

static int take_doomed_marker(const void *key, const void *value, void *userdata)
{
	const struct sighting_row *row = value;

	return row->key.cpu == SIGHTING_ANNOUNCED ? take_doomed_row(key, value, userdata) : 0;
}

static uint64_t max_path_bytes(const struct collector_config *config)
{
	return MAX(config->max_files * PATH_BYTES_PER_ROW, MIN_PATH_BYTES);
}

/* The last quarter is for what comes while we are not running. */
bool files_need_room(const struct collector_config *config)
{
	return config->model->row_count > config->max_files - config->max_files / 4 ||
	       config->model->path_bytes > max_path_bytes(config);
}

int retire_files(struct collector_config *config)
{
	struct model *model = config->model;
	struct sighting *sighting, *next;
	int r;

	r = model_doom_sightings(model, config->max_files / 2, max_path_bytes(config) / 2);
	if (r < 0)
		return r;

	config->saved->state.evicted_ns = now_ns(CLOCK_MONOTONIC);
	saved_put_state(config->saved);

	/* The markers go first, so that a file that comes back is announced again. */
	r = walk_rows(config, take_doomed_marker);
	if (r == 0)
		r = walk_rows(config, take_doomed_row);
	commit_file_rows(config);

	RB_FOREACH_SAFE(sighting, sighting_tree, &model->sightings, next)
		if (sighting->doomed) {
			struct sighting *heir;

			bpf_map_delete_elem(config->saved->fds[FD_SAVED_SIGHTINGS], &sighting->key);
			heir = model_evict_sighting(model, sighting, now_ns(CLOCK_MONOTONIC));
			if (heir && !heir->doomed)
				saved_update_sighting(config->saved, heir);
		}
	return r;
}
