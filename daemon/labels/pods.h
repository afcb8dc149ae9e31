/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of Kubernetes pods, by UID. A pod's rows outlive it, so its name stays until it needs the room.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <sys/queue.h>

#include "daemon/labels/cgroup-path.h"

#define MAX_PODS 2048

/* The sizes are Kubernetes' own limits. */
struct pod {
	char uid[POD_UID_SIZE];
	char namespace[64];
	char name[254];
};

struct pod_table {
	RB_HEAD(pod_tree, pod_entry) by_uid;
	TAILQ_HEAD(, pod_entry) by_age;
	unsigned int count;
};

#define POD_TABLE_INIT(table) \
	{ \
		.by_age = TAILQ_HEAD_INITIALIZER((table).by_age) \
	}

/* The kubelet names a pod's log directory NAMESPACE_NAME_UID. Returns false for any other name. */
bool pod_from_log_directory(const char *name, struct pod *ret);

/* Adds the pod or marks it as seen just now. Returns 0 or -ENOMEM. */
int pod_table_put(struct pod_table *table, const struct pod *pod);

/* Returns NULL if the pod is not known. */
const struct pod *pod_table_get(struct pod_table *table, const char *uid);

void pod_table_clear(struct pod_table *table);
