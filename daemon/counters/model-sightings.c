/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/model.h"

/* A sighting starts with the row of one CPU and the row that marks it as announced. */
#define FIRST_ROWS 2

static int compare_versions(const struct file_version *a, const struct file_version *b)
{
	return memcmp(a, b, sizeof(*a));
}

static int compare_but_recorder(const struct sighting *a, const struct sighting *b)
{
	return compare_versions(&a->key.version, &b->key.version)
		       ?: COMPARE(a->key.uid, b->key.uid) ?: COMPARE(a->key.cgroup_id, b->key.cgroup_id);
}

static int compare_sightings(const struct sighting *a, const struct sighting *b)
{
	int order = compare_but_recorder(a, b) ?: COMPARE(a->key.recorder, b->key.recorder);

	order = order ?: COMPARE(a->key.clock, b->key.clock);
	return order ?: COMPARE(a->key.path_hash, b->key.path_hash);
}

RB_GENERATE(sighting_tree, sighting, node, compare_sightings) /* NOLINT(clang-analyzer-*) */

bool same_version(const struct file_version *a, const struct file_version *b)
{
	return compare_versions(a, b) == 0;
}

bool is_shared_memory(const struct file_version *version)
{
	return same_version(version, &(struct file_version){});
}

struct sighting *model_find_sighting(struct model *model, const struct sighting_key *key)
{
	return RB_FIND(sighting_tree, &model->sightings, &(struct sighting){.key = *key});
}

struct sighting *model_seek_version(struct model *model, const struct file_version *version)
{
	return RB_NFIND(sighting_tree, &model->sightings, &(struct sighting){.key.version = *version});
}

static struct sighting *need_sighting(struct model *model, const struct sighting_key *key)
{
	struct sighting *known = model_find_sighting(model, key);
	_cleanup_free_ struct sighting *sighting = NULL;

	if (known)
		return known;
	sighting = malloc(sizeof(*sighting));
	if (!sighting)
		return NULL;
	*sighting = (struct sighting){.key = *key, .rows = FIRST_ROWS};
	sighting->key.cpu = SIGHTING_ANNOUNCED;
	sighting->cgroup = model_hold_cgroup(model, key->cgroup_id, key->uid);
	if (!sighting->cgroup)
		return NULL;
	RB_INSERT(sighting_tree, &model->sightings, sighting);
	model->sighting_count++;
	model->row_count += sighting->rows;
	return TAKE_PTR(sighting);
}

static size_t path_size(const struct sighting *sighting)
{
	return sighting->path ? strlen(sighting->path) + 1 : 0;
}

int model_describe(struct model *model, const struct sighting_note *note, struct sighting **ret)
{
	struct sighting *sighting = need_sighting(model, &note->key);

	if (!sighting)
		return -ENOMEM;
	*ret = sighting;
	if (sighting->path)
		return 0;

	sighting->path = strndup(note->path, sizeof(note->path));
	if (!sighting->path)
		return -ENOMEM;
	model->path_bytes += path_size(sighting);
	sighting->pid = note->pid;
	sighting->recorder_pid = note->recorder_pid;
	sighting->first_was_fault = note->fault;
	memcpy(sighting->comm, note->comm, COMM_SIZE);
	sighting->counts.first_ns = sighting->counts.first_ns ?: note->time_ns;
	sighting->counts.last_ns = MAX(sighting->counts.last_ns, note->time_ns);
	return 1;
}

bool model_set_result(struct model *model, struct sighting *sighting, const struct id_result *result)
{
	bool first = true, first_id = result->id.size > 0;

	for (struct sighting *other = model_seek_version(model, &sighting->key.version);
	     (first || first_id) && other && same_version(&other->key.version, &sighting->key.version);
	     other = RB_NEXT(sighting_tree, NULL, other)) {
		first &= !(other->result.reason && other->key.uid == sighting->key.uid &&
		           other->first_was_fault == sighting->first_was_fault);
		first_id &= other->result.id.size == 0;
	}
	/* The first reason stays, so that no count by reason goes down. */
	if (!sighting->result.reason) {

		sighting->result = *result;
		model->tally.recovered += first_id;
	}
	return first;
}

int model_add_row(struct model *model, const struct sighting_key *key, const struct sighting_counts *row)
{
	struct sighting *sighting = need_sighting(model, key);
	struct sighting_counts *sum;

	if (!sighting)
		return -ENOMEM;
	sum = &sighting->sum;
	sum->announced++; /* here, the number of rows */
	if (row->missing == 0)
		return 0;

	sum->first_ns = sum->missing ? MIN(sum->first_ns, row->first_ns) : row->first_ns;
	sum->min_event_id = sum->missing ? MIN(sum->min_event_id, row->min_event_id) : row->min_event_id;
	sum->last_ns = MAX(sum->last_ns, row->last_ns);

	sum->max_event_id = MAX(sum->max_event_id, row->max_event_id);
	if (row->first_time != 0 && (sum->first_time == 0 || row->first_time < sum->first_time))
		sum->first_time = row->first_time;
	sum->last_time = MAX(sum->last_time, row->last_time);
	sum->untimed |= row->untimed;
	sum->sole = row->sole;
	sum->faults += row->faults;
	sum->missing += row->missing;
	return 0;
}

void model_commit_rows(struct model *model, void (*changed)(struct sighting *sighting, void *userdata),
                       void *userdata)
{
	struct sighting *sighting;

	RB_FOREACH(sighting, sighting_tree, &model->sightings) {
		struct sighting_counts sum = TAKE_VALUE(sighting->sum, (struct sighting_counts){});
		const struct sighting_counts *known = &sighting->counts;

		if (sum.announced > sighting->rows) {
			model->row_count += sum.announced - sighting->rows;
			sighting->rows = sum.announced;
		}
		/* A sum over only some of the rows must not take a count back. */
		if (sum.missing < known->missing || sum.faults < known->faults ||
		    (sum.missing == known->missing && sum.faults == known->faults))
			continue;
		sighting->cgroup->faults += sum.faults - known->faults;
		sighting->cgroup->missing += sum.missing - known->missing;
		sighting->counts = sum;
		changed(sighting, userdata);
	}
}

static int compare_last_activity(const void *a, const void *b)
{
	return COMPARE((*(struct sighting *const *)a)->counts.last_ns,
	               (*(struct sighting *const *)b)->counts.last_ns);
}

int model_doom_sightings(struct model *model, uint64_t rows, uint64_t path_bytes)
{
	_cleanup_free_ struct sighting **by_age =
		calloc(model->sighting_count + 1, sizeof(struct sighting *));
	uint64_t rows_left = model->row_count, bytes_left = model->path_bytes;
	struct sighting *sighting;
	size_t count = 0;

	if (!by_age)
		return -ENOMEM;
	RB_FOREACH(sighting, sighting_tree, &model->sightings)
		by_age[count++] = sighting;
	qsort(by_age, count, sizeof(struct sighting *), compare_last_activity);

	for (size_t i = 0; i < count && (rows_left > rows || bytes_left > path_bytes); i++) {
		by_age[i]->doomed = true;
		rows_left -= by_age[i]->rows;
		bytes_left -= path_size(by_age[i]);
	}
	return 0;
}

static struct sighting *find_heir(struct sighting *sighting)
{
	struct sighting *next = RB_NEXT(sighting_tree, NULL, sighting),
			*previous = RB_PREV(sighting_tree, NULL, sighting);

	if (next && compare_but_recorder(sighting, next) == 0)
		return next;
	return previous && compare_but_recorder(sighting, previous) == 0 ? previous : NULL;
}

struct sighting *model_evict_sighting(struct model *model, struct sighting *sighting, uint64_t now)
{
	uint64_t missing = sighting->counts.missing + sighting->heritage.missing;
	struct sighting *heir = find_heir(sighting);

	if (heir) {
		heir->heritage.faults += sighting->counts.faults + sighting->heritage.faults;
		heir->heritage.missing += missing;
	} else if (now < sighting->counts.last_ns + YOUNG_ROW_NS) {
		model->tally.evicted += missing;
	}
	if (!is_shared_memory(&sighting->key.version))
		model->tally.retired_by_reason[sighting->result.reason ?: REASON_UNKNOWN] +=
			sighting->counts.missing;

	RB_REMOVE(sighting_tree, &model->sightings, sighting);
	model->sighting_count--;
	model->row_count -= sighting->rows;
	model->path_bytes -= path_size(sighting);
	model_release_cgroup(model, sighting->cgroup);
	free(sighting->path);
	free(sighting);
	return heir;
}

/* A file that is still being read counts under no reason yet, so that none of these ever goes down. */
void model_missing_by_reason(struct model *model, uint64_t ret[REASON_COUNT])
{
	struct sighting *sighting;

	for (enum reason reason = REASON_NONE; reason < REASON_COUNT; reason++)
		ret[reason] = reason < COUNTED_REASONS_END ? model->tally.retired_by_reason[reason] : 0;
	RB_FOREACH(sighting, sighting_tree, &model->sightings)
		if (sighting->result.reason)
			ret[sighting->result.reason] += sighting->counts.missing;
	ret[REASON_UNKNOWN] += model->totals.dropped_files;
	ret[REASON_SHARED_MEMORY] = model->totals.missing_shared_memory;
}
