/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/model.h"

static int compare_cgroups(const struct cgroup *a, const struct cgroup *b)
{
	return COMPARE(a->id, b->id) ?: COMPARE(a->uid, b->uid);
}

RB_GENERATE(cgroup_tree, cgroup, node, compare_cgroups) /* NOLINT(clang-analyzer-*) */

struct cgroup *model_hold_cgroup(struct model *model, uint64_t id, uint32_t uid)
{
	struct cgroup key = {.id = id, .uid = uid}, *cgroup = RB_FIND(cgroup_tree, &model->cgroups, &key);

	if (!cgroup) {
		cgroup = malloc(sizeof(*cgroup));
		if (!cgroup)
			return NULL;
		*cgroup = key;
		RB_INSERT(cgroup_tree, &model->cgroups, cgroup);
	} else if (cgroup->references == 0) {
		TAILQ_REMOVE(&model->idle_cgroups, cgroup, idle);
		model->idle_cgroup_count--;
	}
	cgroup->references++;
	return cgroup;
}

static void remove_cgroup(struct model *model, struct cgroup *cgroup)
{
	RB_REMOVE(cgroup_tree, &model->cgroups, cgroup);
	free(cgroup->path);
	free(cgroup);
}

void model_trim_cgroups(struct model *model, uint64_t keep)
{
	for (; model->idle_cgroup_count > keep; model->idle_cgroup_count--) {
		struct cgroup *oldest = TAILQ_FIRST(&model->idle_cgroups);

		TAILQ_REMOVE(&model->idle_cgroups, oldest, idle);
		remove_cgroup(model, oldest);
	}
}

void model_release_cgroup(struct model *model, struct cgroup *cgroup)
{
	if (--cgroup->references > 0)
		return;
	if (cgroup->missing == 0) {
		remove_cgroup(model, cgroup);
		return;
	}
	TAILQ_INSERT_TAIL(&model->idle_cgroups, cgroup, idle);
	model->idle_cgroup_count++;
	model_trim_cgroups(model, MAX_IDLE_CGROUPS);
}
