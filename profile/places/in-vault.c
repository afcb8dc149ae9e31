/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/content-id.h"
#include "lib/log.h"
#include "profile/places/search.h"

static struct vault_client *connect_once(struct places *places)
{
	const struct events *events = &places->config.scan->recording->perfdata->events;
	_cleanup_free_ uint64_t *ids = NULL;
	int r;

	if (TAKE_VALUE(places->vault_tried, true))
		return places->vault;
	/* Events are numbered anew in each boot, so without the boot their IDs would be another recorder's.
	 */
	ids = calloc(events->n_ids + 1, sizeof(*ids));
	for (size_t i = 0; ids && i < events->n_ids; i++)
		ids[i] = events->ids[i].id;
	r = !ids ? -ENOMEM
	         : vault_client_new(places->config.options->socket,
	                            &(struct vault_recording){
					    .boot = places->boot,
					    .event_ids = ids,
					    .n_event_ids = sd_id128_is_null(places->boot) ? 0 : events->n_ids,
				    },
	                            &places->vault);
	if (r < 0)
		log_debug_errno(r, "Going on without a vault: %m");
	return places->vault;
}

void look_in_vault(struct search *search)
{
	struct needed_file *file = search->file;
	const struct mapping *mapping = file->mappings[0];
	enum reason reason = REASON_NOT_RECORDED;
	int fd = -1;

	if (file->kind != MMAP_FILE || search->artifact != ARTIFACT_BINARY)
		return;
	if (file->id.size > 0)
		reason = vault_open_by_id(connect_once(search->places), &file->id, &fd);
	else if (mapping_has_identity(mapping) && !sd_id128_is_null(search->places->boot))
		reason = vault_open_by_file(connect_once(search->places), &mapping->file, mapping->path, &fd);

	if (!reason) {
		search_offer(search, (struct offer){.fd = fd, .certainty = CERTAINTY_LIKELY, .held = true});
		return;
	}
	if (reason != REASON_NOT_RECORDED && search->best.fd < 0 && file->id.size > 0)
		file->reason = reason;
	if (reason == REASON_ID_CONTESTED) {
		search->contested = true;
		search_offer(search, (struct offer){.fd = -ENOTUNIQ});
	}
}
