/* SPDX-License-Identifier: GPL-2.0-only */
/* The members by which the ledger and the vault name one version of a file. */
#pragma once

#include "include/file-id.h"
#include "lib/json.h"

void json_set_file(json_object *object, const struct file_id *file, int64_t ctime_ns);

/* Returns false if a member is absent or out of range. */
bool json_get_file(json_object *object, struct file_id *ret_file, int64_t *ret_ctime_ns);
