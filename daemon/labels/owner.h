/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Whom a cgroup belongs to, in the names that an operator knows: unit, container, machine and pod. Every
 * function takes NULL for a path that is not known.
 */
#pragma once

#include "daemon/shared/journal-entry.h"
#include "lib/json.h"

#define OWNER_PHRASE_SIZE 384

/* Sets "unit", "container", "machine", "pod_namespace", "pod_name" and "pod_uid". */
void owner_set_json(json_object *row, const char *cgroup_path);

/* Adds the same as fields, and the path. */
void owner_add_fields(struct entry *entry, const char *cgroup_path);

/* Gives " in pod NAMESPACE/NAME" or the like for a message, and "" for a process in no container. */
const char *owner_phrase(const char *cgroup_path, char buffer[OWNER_PHRASE_SIZE]);

/* `wanted` is what cgroup_matches() takes, a pod's NAME or NAMESPACE/NAME, or NAMESPACE/ for all its pods. */
bool owner_matches(const char *cgroup_path, const char *wanted);
