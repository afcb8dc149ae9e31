/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads IDs from the files that are at the recorded paths now. */
#include "lib/fileid/rule.h"
#include "repair/origins.h"

static enum reason read_at_path(const struct mapping *mapping, const struct start *start,
                                struct build_id *ret)
{
	const struct evidence mapped = {.version.id = mapping->file, .start_ns = start->ns};
	_cleanup_file_ struct open_file file = {.fd = -1};
	enum reason reason;

	if (mapping->guest)
		return REASON_GUEST;
	if (mapping->plain)
		return REASON_NO_IDENTITY;
	if (start->other_host)
		return REASON_OTHER_HOST;

	reason = open_file_at(&file, mapping->path);
	if (reason)
		return reason;
	reason = rule_judge(&mapped, &file.state, ROUTE_NAME);
	if (reason)
		return reason;
	return open_file_read_id(&file, ret);
}

int from_file(struct id_query *query)
{
	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		struct build_id id = {};
		enum reason reason = read_at_path(mapping, query->start, &id);

		if (!reason)
			mapping_set_id(mapping, ORIGIN_FILE, &id);
		else if (reason_is_lack_of_id(reason))
			mapping_block(mapping, reason);
		else if (reason == REASON_CHANGED && query->start->basis == START_MAPPED_FILE)
			mapping->reason = REASON_START_UNKNOWN;
		else
			mapping->reason = reason;
	}
	return 0;
}
