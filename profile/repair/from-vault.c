/* SPDX-License-Identifier: GPL-2.0-only */
/* The vault knows the files of records that the ledger does not count: those that never asked for an ID. */
#include "profile/repair/origins.h"

#include "lib/log.h"
#include "profile/repair/vault-view.h"

#define MAX_OVERWRITTEN 256

/* The mappings that stand for several versions. */
struct overwritten {
	size_t count;
	struct {
		struct mapping *mapping;
		struct vault_versions versions;
	} files[MAX_OVERWRITTEN];
};

static int take_record(struct mapping *mapping, const struct mmap *record, void *userdata)
{
	struct overwritten *overwritten = userdata;

	for (size_t i = 0; mapping->reason == REASON_VERSION_AMBIGUOUS && i < overwritten->count; i++)
		if (overwritten->files[i].mapping == mapping)
			vault_versions_add_record(&overwritten->files[i].versions, record->pid, record->start,
			                          record->trailer.time);
	return 0;
}

static int split_by_version(struct scan *scan, struct mapping *mapping, const struct vault_versions *versions)
{
	for (size_t i = 0; i < versions->count; i++) {
		if (i > 0)
			mapping = scan_split(scan, mapping, versions->items[i].time);
		if (!mapping)
			return log_oom();
		mapping_set_id(mapping, ORIGIN_VAULT, &versions->items[i].binary->id);
	}
	return 0;
}

static int tell_versions_apart(struct id_query *query, const struct vault_view *vault)
{
	_cleanup_free_ struct overwritten *overwritten = calloc(1, sizeof(*overwritten));
	int r;

	if (!overwritten)
		return log_oom();
	for (size_t i = 0; i < query->n_mappings && overwritten->count < MAX_OVERWRITTEN; i++) {
		struct vault_versions *versions = &overwritten->files[overwritten->count].versions;
		struct mapping *mapping = query->mappings[i];
		struct vault_record record;

		if (mapping->reason != REASON_VERSION_AMBIGUOUS || mapping->synthesized || mapping->later)
			continue;
		record = vault_view_record(vault, mapping);
		vault_find_versions(vault->client, &record, versions);
		if (versions->count == mapping->records)
			overwritten->files[overwritten->count++].mapping = mapping;
	}
	r = overwritten->count > 0 ? id_query_walk(query, take_record, overwritten) : 0;
	for (size_t i = 0; i < overwritten->count && r >= 0; i++)
		if (vault_versions_are_certain(&overwritten->files[i].versions))
			r = split_by_version(query->scan, overwritten->files[i].mapping,
			                     &overwritten->files[i].versions);
	return r;
}

int from_vault(struct id_query *query)
{
	_cleanup_(vault_view_done) struct vault_view vault = {};
	struct id128 boot = query->perfdata->stats.boot;

	if (id128_is_null(boot) && query->start->this_boot)
		boot = boot_id_current();
	if (id128_is_null(boot) || query->perfdata->events.n_ids == 0) {
		log_debug("Origin 'vault' declined: the recording's boot or its event IDs are not known");
		return 0;
	}
	vault_view_open(&vault, query->options->socket, query->scan, boot);
	if (!vault.client) {
		log_debug("Origin 'vault' declined: there is no vault to ask");
		return 0;
	}

	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		const struct vault_record record = vault_view_record(&vault, mapping);
		struct build_id id;
		enum reason reason = vault_find_id(vault.client, &record, &id);

		if (reason == REASON_NONE)
			mapping_set_id(mapping, ORIGIN_VAULT, &id);
		else if (reason == REASON_NO_ID)
			mapping_block(mapping, reason);
		else if (reason != REASON_NOT_RECORDED)
			mapping->reason = reason;
	}
	return tell_versions_apart(query, &vault);
}
