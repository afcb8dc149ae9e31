/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/filter.h"

#include "daemon/labels/owner.h"
#include "lib/text.h"

int filter_parse(json_object *parameters, uid_t viewer, struct filter *ret)
{
	static const char *const members[] = {"pid", "cgroup", "only_faults", NULL};
	const char *cgroup = NULL;
	json_object *filter;
	int r;

	*ret = (struct filter){.viewer = viewer};
	r = json_get(parameters, "filter", json_type_object, &filter);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	r = json_get_u64(filter, "pid", &ret->pid);
	if (r == -EINVAL || (r == 0 && ret->pid == 0) || json_unknown_key(filter, members) ||
	    json_get_string(filter, "cgroup", &cgroup) == -EINVAL ||
	    json_get_bool(filter, "only_faults", &ret->only_faults) == -EINVAL)
		return -EINVAL;
	if (cgroup && strlen(cgroup) > PATH_SIZE)
		return -EINVAL;
	ret->cgroup = cgroup ? strdup(cgroup) : NULL;
	return cgroup && !ret->cgroup ? -ENOMEM : 0;
}

void filter_done(struct filter *filter)
{
	free(TAKE_PTR(filter->cgroup));
}

/* systemd's own names hold backslashes, so take a name both as the kernel has it and as we show it. */
static bool is_wanted_cgroup(const struct cgroup *cgroup, const char *wanted)
{
	_cleanup_free_ char *unescaped = strchr(wanted, '\\') ? text_unescape(wanted) : NULL;

	return cgroup &&
	       (owner_matches(cgroup->path, wanted) || (unescaped && owner_matches(cgroup->path, unescaped)));
}

bool filter_passes(const struct filter *filter, uid_t owner, const struct cgroup *cgroup, uint32_t pid,
                   uint32_t other_pid)
{
	if (filter->viewer != 0 && filter->viewer != owner)
		return false;
	if (filter->pid && filter->pid != pid && filter->pid != other_pid)
		return false;
	return !filter->cgroup || is_wanted_cgroup(cgroup, filter->cgroup);
}
