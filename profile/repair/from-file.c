/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads IDs from the files that are at the recorded paths now. */
#include <fnmatch.h>

#include "lib/fileid/live.h"
#include "lib/log.h"
#include "profile/recording/tasks.h"
#include "profile/repair/host.h"
#include "profile/repair/origins.h"

struct view {
	struct task_facts namespaces;
	uint64_t ours;
};

bool mapping_is_jitted(const struct mapping *mapping)
{
	return mapping_has_identity(mapping) && mapping->file.generation == 1 &&
	       fnmatch("*/jitted-[0-9]*-[0-9]*.so", mapping->path, 0) == 0;
}

/* The rule calls a file changed if its ctime is after the start. This says when the start is to blame. */
static enum reason explain(enum reason reason, const struct start *start, const struct file_state *file)
{
	if (reason != REASON_CHANGED)
		return reason;
	if (start->basis == START_MAPPED_FILE)
		return REASON_START_UNKNOWN;
	return start->set_back_ns > 0 && file->ctime_ns < start->ns + start->set_back_ns
	               ? REASON_CLOCK_SET_BACK
	               : reason;
}

enum reason mapping_open_file(const struct mapping *mapping, const struct start *start, struct open_file *ret)
{
	struct file_id id = mapping->file;
	enum reason reason;

	if (mapping->guest)
		return REASON_GUEST;
	if (mapping->plain)
		return REASON_NO_IDENTITY;
	if (start->other_host)
		return REASON_OTHER_HOST;
	if (mapping_is_jitted(mapping))
		id.generation = 0;
	reason = open_file_by_name(mapping->path, &id, start->ns, ret);
	return explain(reason, start, &ret->state);
}

void mapping_read_file(struct mapping *mapping, enum origin origin, const struct open_file *file)
{
	struct build_id id;
	enum reason reason = open_file_read_id(file, &id);

	if (!reason)
		mapping_set_id(mapping, origin, &id);
	else if (reason_is_lack_of_id(reason) || reason == REASON_ID_TOO_LONG)
		mapping_block(mapping, reason);
	else
		mapping->reason = reason;
}

static bool may_be_clone(const struct mapping *mapping)
{
	return mapping->reason == REASON_MAY_BE_CLONE || mapping->reason == REASON_NO_GENERATION;
}

/* A mapping leaves the query with the first record of a process that may have had other mounts. */
static int check_namespace(struct mapping *mapping, const struct mmap *record, void *userdata)
{
	const struct view *view = userdata;

	if (task_facts_get(&view->namespaces, record->pid) != view->ours)
		mapping->in_query = false;
	return 0;
}

/* `record` has watched its mounts all along. If a process had the same ones, its path is ours. */
static int read_in_our_view(struct id_query *query)
{
	struct view view = {};
	struct stat ours;
	int r;

	if (stat("/proc/self/ns/mnt", &ours) < 0) {
		log_debug_errno(errno, "Cannot identify our mount namespace: %m");
		return 0;
	}
	view.ours = ours.st_ino;
	r = tasks_read_mount_namespaces(query->scan, &view.namespaces);
	if (r >= 0)
		r = id_query_walk(query, check_namespace, &view);
	task_facts_done(&view.namespaces);

	for (size_t i = 0; r >= 0 && i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		_cleanup_file_ struct open_file file = {.fd = -1};

		if (mapping->in_query && may_be_clone(mapping) &&
		    !open_file_in_view(mapping->path, &mapping->file, query->start->ns, &file) &&
		    host_mounts_are_unchanged())
			mapping_read_file(mapping, ORIGIN_FILE, &file);
	}
	return MIN(r, 0);
}

int from_file(struct id_query *query)
{
	bool any_clone = false;

	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		_cleanup_file_ struct open_file file = {.fd = -1};

		mapping->reason = mapping_open_file(mapping, query->start, &file);
		if (!mapping->reason)
			mapping_read_file(mapping, ORIGIN_FILE, &file);
		any_clone |= may_be_clone(mapping);
	}
	return any_clone && host_mounts_are_unchanged() ? read_in_our_view(query) : 0;
}
