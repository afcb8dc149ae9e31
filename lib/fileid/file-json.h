/* SPDX-License-Identifier: GPL-2.0-only */
/* The members by which the ledger and the vault name one version of a file. */
#pragma once

#include "include/file-id.h"
#include "lib/json.h"

static inline void json_set_file(json_object *object, const struct file_id *file, int64_t ctime_ns)
{
	json_set_u64(object, "major", device_major(file->device));
	json_set_u64(object, "minor", device_minor(file->device));
	json_set_u64(object, "inode", file->inode);
	json_set_u64(object, "generation", file->generation);
	json_set_u64(object, "ctime_ns", (uint64_t)ctime_ns);
}

/* Returns false if a member is absent or out of range. */
static inline bool json_get_file(json_object *object, struct file_id *ret_file, int64_t *ret_ctime_ns)
{
	uint64_t major, minor, inode, generation, ctime_ns;

	if (json_get_u64(object, "major", &major) < 0 || json_get_u64(object, "minor", &minor) < 0 ||
	    json_get_u64(object, "inode", &inode) < 0 ||
	    json_get_u64(object, "generation", &generation) < 0 ||
	    json_get_u64(object, "ctime_ns", &ctime_ns) < 0 || MAX(major, minor) > UINT32_MAX)
		return false;
	*ret_file = file_id_make(major, minor, inode, generation);
	*ret_ctime_ns = (int64_t)ctime_ns;
	return true;
}
