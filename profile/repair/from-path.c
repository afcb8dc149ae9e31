/* SPDX-License-Identifier: GPL-2.0-only */
/* --trust-path and --symfs: IDs that go by the path alone, unless the recording speaks against it. */
#include <limits.h>

#include "lib/fileid/arch.h"
#include "lib/fileid/rule.h"
#include "lib/log.h"
#include "profile/repair/id-table.h"
#include "profile/repair/origins.h"

struct trust {
	const struct start *start;
	const struct id_table *table;
	const struct resolve_options *options;
	const char *arch;

	/* What the records of one path say. */
	struct build_id known_id;
	bool several_ids;
	bool several_inodes;
	uint64_t records;
};

static void study_path(struct trust *trust, struct mapping *const *mappings, size_t n_mappings)
{
	const struct mapping *first = NULL;
	uint64_t generation = 0;

	*trust = (struct trust){
		.start = trust->start, .table = trust->table, .options = trust->options, .arch = trust->arch};
	for (size_t i = 0; i < n_mappings; i++) {
		const struct mapping *mapping = mappings[i];

		if (mapping->kind != MMAP_FILE || mapping->guest || mapping->records == 0)
			continue;
		trust->records += mapping->records;
		if (trust->known_id.size == 0)
			trust->known_id = mapping->id;
		trust->several_ids |=
			mapping->id.size > 0 && build_id_compare(&mapping->id, &trust->known_id) != 0;

		if (!mapping_has_identity(mappings[i]))
			continue;
		first = first ?: mapping;
		generation = generation ?: mapping->file.generation;
		trust->several_inodes |= !file_id_same_inode(&mapping->file, &first->file) ||
		                         (mapping->file.generation && mapping->file.generation != generation);
	}
}

static bool overwritten_while_recorded(const struct trust *trust, const struct open_file *file)
{
	int64_t written = file->state.mtime_ns;

	return trust->records > 1 && written >= trust->start->ns && written <= trust->start->end_ns;
}

static enum reason read_if_it_fits(const struct trust *trust, const struct open_file *file,
                                   struct build_id *ret)
{
	return file_is_of_other_arch(file->fd, trust->arch) ? REASON_OTHER_ARCH
	                                                    : open_file_read_id(file, ret);
}

static enum reason read_below(const struct trust *trust, const char *directory, const char *path,
                              struct build_id *ret)
{
	_cleanup_file_ struct open_file file = {.fd = -1};
	char joined[2 * PATH_MAX];
	enum reason reason;

	if (strstr(path, "/../") ||
	    snprintf(joined, sizeof(joined), "%s%s", directory, path) >= (int)sizeof(joined))
		return REASON_FILE_GONE;
	reason = open_file_at(&file, joined);
	if (reason)
		return reason;
	return read_if_it_fits(trust, &file, ret);
}

/* For an ID that nothing ties to one version. A record with an ID no longer says which inode it was. */
static enum reason read_by_name(const struct trust *trust, const struct mapping *mapping, enum origin *origin,
                                struct build_id *ret)
{
	const struct resolve_options *options = trust->options;
	struct build_id of_file;
	enum reason reason;
	int r;

	if (trust->several_inodes || trust->known_id.size > 0)
		return REASON_SEVERAL_VERSIONS;

	*origin = options->symfs ? ORIGIN_SYMFS : ORIGIN_PATH;
	reason = options->table_only ? REASON_OTHER_HOST
	                             : read_below(trust, options->symfs ?: "", mapping->path, ret);
	if (!options->trust_path || (options->symfs && !reason))
		return reason;

	/* perf read the path when the recording ended, which is nearer the truth than now. */
	of_file = *ret;
	r = id_table_find(trust->table, mapping, ret);
	if (r == -ENOENT || (reason == REASON_ID_TOO_LONG && build_id_compare(ret, &of_file) == 0))
		return reason;
	*origin = ORIGIN_TABLE;
	return r < 0 ? REASON_SEVERAL_VERSIONS : REASON_NONE;
}

static void trust_mapping(const struct trust *trust, struct mapping *mapping)
{
	_cleanup_file_ struct open_file file = {.fd = -1};
	bool same_inode = !mapping->plain && !trust->options->table_only &&
	                  !open_file_at(&file, mapping->path) && file_has_id(&file.state, &mapping->file);
	enum origin origin = ORIGIN_NONE;
	struct build_id id = {};

	if (same_inode && overwritten_while_recorded(trust, &file)) {
		mapping->reason = REASON_SEVERAL_VERSIONS;
		return;
	}
	mapping->reason = read_by_name(trust, mapping, &origin, &id);

	/* Among several versions, the inode picks out the one that is at the path. */
	if (mapping->reason && same_inode && trust->options->trust_path && !trust->several_ids &&
	    !read_if_it_fits(trust, &file, &id) &&
	    (trust->known_id.size == 0 || build_id_compare(&id, &trust->known_id) == 0))
		mapping_set_id(mapping, ORIGIN_PATH, &id);
	else if (!mapping->reason)
		mapping_set_id(mapping, origin, &id);
}

int from_path(struct id_query *query)
{
	_cleanup_(id_table_done) struct id_table table = {};
	struct trust trust = {.start = query->start,
	                      .table = &table,
	                      .options = query->options,
	                      .arch = query->perfdata->arch};
	struct mapping **all = query->scan->mappings;
	size_t n = query->scan->n_mappings;

	if (!query->options->trust_path && !query->options->symfs) {
		log_debug("Origin 'path' declined: neither --trust-path nor --symfs was given");
		return 0;
	}
	if (id_table_init(&table, query->perfdata) < 0)
		return log_oom();

	for (size_t first = 0, end = 0; first < n; first = end) {
		while (end < n && streq(all[end]->path, all[first]->path))
			end++;
		study_path(&trust, all + first, end - first);
		for (size_t i = first; i < end; i++)
			if (all[i]->in_query)
				trust_mapping(&trust, all[i]);
	}
	return 0;
}
