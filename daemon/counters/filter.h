/* SPDX-License-Identifier: GPL-2.0-only */
/* Which rows a caller may see, and wants to. Every view goes through here. */
#pragma once

#include "daemon/counters/model.h"
#include "lib/json.h"

struct filter {
	uid_t viewer;
	uint64_t pid; /* 0 for any */
	char *cgroup; /* NULL for any */
	bool only_faults;
};

/* Reads the "filter" member of a call's parameters. Gives -EINVAL if it is no valid Filter. */
int filter_parse(json_object *parameters, uid_t viewer, struct filter *ret);
void filter_done(struct filter *filter);

/* `owner` is the recorder's user. A row has up to two processes, and passes if either is wanted. */
bool filter_passes(const struct filter *filter, uid_t owner, const struct cgroup *cgroup, uint32_t pid,
                   uint32_t other_pid);
