/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/model.h"

#include "daemon/labels/cgroup-path.h"
#include "lib/clock.h"

const char *stack_cause_name(enum stack_cause cause)
{
	static const char *const names[CAUSE_COUNT] = {
		[CAUSE_OTHER] = "other",
		[CAUSE_PAGE_NOT_CACHED] = "page-not-cached",
		[CAUSE_NO_ID] = "no-id",
		[CAUSE_ANONYMOUS] = "anonymous",
	};

	return names[cause];
}

void stack_share_out(const struct stack_sample *samples, size_t count, uint64_t frames, uint64_t *ret_shares)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < count; i++)
		weight += samples[i].missing;
	for (size_t i = 0; i < count; i++) {
		uint64_t own = samples[i].missing;

		/* This is frames * own / weight, in an order that cannot overflow. */
		ret_shares[i] = weight ? frames / weight * own + frames % weight * own / weight : 0;
		frames -= ret_shares[i];
		weight -= own;
	}
}

static bool blames_file(enum stack_cause cause)
{
	return cause == CAUSE_PAGE_NOT_CACHED || cause == CAUSE_NO_ID;
}

/* A full table gives up the row that failed longest ago. Rows of held files fail no more, and go last. */
static size_t free_row(struct stack_model *model)
{
	size_t oldest = 0;

	if (model->file_count < MAX_STACK_FILES)
		return model->file_count++;
	for (size_t i = 1; i < MAX_STACK_FILES; i++) {
		const struct stack_file *a = &model->files[i], *b = &model->files[oldest];

		if ((COMPARE(a->finding.held, b->finding.held) ?: COMPARE(a->failed_ns, b->failed_ns)) < 0)
			oldest = i;
	}
	return oldest;
}

static struct stack_file *add_row(struct stack_model *model, const struct stack_file_key *key,
                                  const struct stack_sample *sample)
{
	_cleanup_free_ char *cgroup = cgroup_path_from_names(&sample->cgroup);
	size_t index = free_row(model);
	struct stack_file *row = &model->files[index];

	*row = (struct stack_file){};
	snprintf(row->cgroup, sizeof(row->cgroup), "%s", cgroup ?: "");
	model->keys[index] = *key;
	return row;
}

/* Returns NULL if there is none. `ret_blamed` says whether any row blames the key's file. */
static struct stack_file *find_row(struct stack_model *model, const struct stack_file_key *key,
                                   bool *ret_blamed)
{
	struct stack_file *row = NULL;

	*ret_blamed = false;
	for (size_t i = 0; i < model->file_count; i++) {
		const struct stack_file_key *other = &model->keys[i];

		if (other->file.inode != key->file.inode || hold_key_compare(&other->file, &key->file) != 0)
			continue;
		*ret_blamed |= blames_file(other->cause);
		if (other->cgroup_id == key->cgroup_id && other->cause == key->cause)
			row = &model->files[i];
	}
	return row;
}

enum stack_news stack_model_add(struct stack_model *model, const struct stack_sample *sample, uint64_t frames,
                                const struct hold_finding *finding, const struct stack_file **ret)
{
	const struct stack_file_key key = {finding->file, sample->cgroup_id, finding->cause};
	struct stack_file *row;
	bool was_blamed;

	*ret = NULL;
	model->missing_by_cause[finding->cause] += frames;
	if (!finding->path[0] && finding->cause != CAUSE_ANONYMOUS)
		return STACK_NEWS_NONE;

	row = find_row(model, &key, &was_blamed);
	if (!row)
		row = add_row(model, &key, sample);
	row->finding = *finding;
	row->missing += frames;
	row->failed_ns = MAX(row->failed_ns, (int64_t)sample->time_ns);
	row->pid = sample->pid;
	memcpy(row->comm, sample->comm, COMM_SIZE);
	*ret = row;

	if (row->told_ns != 0 && row->failed_ns - row->told_ns < NS_PER_SECOND)
		return STACK_NEWS_NONE;
	row->told_ns = row->failed_ns;
	return blames_file(finding->cause) && !was_blamed ? STACK_NEWS_FIRST : STACK_NEWS_AGAIN;
}

void stack_model_set_held(struct stack_model *model, const struct hold_key *file, bool held)
{
	for (size_t i = 0; i < model->file_count; i++)
		if (!file || hold_key_compare(&model->keys[i].file, file) == 0)
			model->files[i].finding.held = held;
}

uint64_t stack_model_explained(const struct stack_model *model)
{
	uint64_t sum = 0;

	for (enum stack_cause cause = 0; cause < CAUSE_COUNT; cause++)
		sum += model->missing_by_cause[cause];
	return sum;
}
