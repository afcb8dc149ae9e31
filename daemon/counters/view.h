/* SPDX-License-Identifier: GPL-2.0-only */
/* The model as the types of io.buildid.Stats. */
#pragma once

#include "daemon/counters/filter.h"

/* Each adds one page and its "next" to `reply`. `after` may be NULL; a bad one gives -EINVAL. */
typedef int (*list_view)(struct model *model, const struct filter *filter, const char *after,
                         json_object *reply);

int view_events(struct model *model, const struct filter *filter, const char *after, json_object *reply);
int view_files(struct model *model, const struct filter *filter, const char *after, json_object *reply);
int view_cgroups(struct model *model, const struct filter *filter, const char *after, json_object *reply);

/* The part of GetStatus that comes from the model. */
void view_status(struct model *model, uid_t viewer, json_object *reply);

/* NULL if the filter does not pass it. `sighting` may be NULL. */
json_object *view_fault(const struct watch_note *note, const struct sighting *sighting,
                        const struct filter *filter, uint64_t time_usec);
