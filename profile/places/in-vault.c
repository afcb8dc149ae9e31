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

static void offer_answer(struct search *search, enum reason reason, int fd, enum certainty certainty)
{
	if (reason == REASON_ID_CONTESTED && search->artifact == ARTIFACT_BINARY) {
		search->contested = true;
		fd = -ENOTUNIQ;
	} else if (reason) {
		fd = reason == REASON_UNREADABLE ? -EIO : -ENOENT;
	}
	search_offer(search, (struct offer){.fd = fd, .certainty = certainty, .held = true});
}

/* What the vault knows the binary by. An inode means nothing without its boot. */
static struct replaced identity_in_vault(const struct search *search)
{
	const struct needed_file *file = search->file;
	struct replaced identity = {.id = file->id};

	if (file->id.size == 0 && mapping_has_identity(file->mappings[0]))
		identity.file = file->mappings[0]->file;
	else if (build_id_is_content_id(&file->id) && search->artifact == ARTIFACT_DEBUG)
		(void)stats_get_replaced(&search->places->config.scan->recording->perfdata->stats, &file->id,
		                         &identity);
	if (sd_id128_is_null(search->places->boot))
		identity.file = (struct file_id){};
	return identity;
}

static void offer_elf_file(struct search *search, bool debug)
{
	struct replaced identity = identity_in_vault(search);
	struct needed_file *file = search->file;
	enum reason reason = REASON_NOT_RECORDED;
	int fd = -1;

	if (identity.id.size > 0)
		reason = (debug ? vault_open_debug_by_id : vault_open_by_id)(connect_once(search->places),
		                                                             &identity.id, &fd);
	else if (identity.file.inode != 0)
		reason = (debug ? vault_open_debug_by_file : vault_open_by_file)(
			connect_once(search->places), &identity.file, file->path, &fd);
	if (reason && reason != REASON_NOT_RECORDED && search->artifact == ARTIFACT_BINARY &&
	    search->best.fd < 0 && file->id.size > 0)
		file->reason = reason;
	offer_answer(search, reason, fd, CERTAINTY_LIKELY);
}

static void offer_jit_file(struct search *search)
{
	const struct mapping *mapping = search->file->mappings[0];
	const struct places *places = search->places;
	int64_t boot_ns =
		places->config.scan->recording->perfdata->stats.epoch_ns ?: places->config.start->epoch_ns;
	struct vault_process process = {.pid = mapping->pid};
	enum reason reason;
	int fd = -1;

	/* After an exec, the newest state is that of the next program. */
	if (!mapping->jit || sd_id128_is_null(places->boot) ||
	    (mapping->jit->superseded && mapping->jit->superseded == mapping->jit->ended))
		return;
	if (boot_ns > 0) {
		struct jit_lifetime life = jit_lifetime_of(places, mapping->jit);

		process.began_after_ns = (uint64_t)MAX(life.earliest_fork - boot_ns, 0);
		process.began_before_ns = (uint64_t)MAX(life.latest_start - boot_ns, 0);
	}
	reason =
		vault_open_jit(connect_once(search->places),
	                       search->artifact == ARTIFACT_JIT_MAP ? VAULT_KIND_JIT_MAP : VAULT_KIND_JITDUMP,
	                       &process, &fd);
	offer_answer(search, reason, fd, CERTAINTY_PROOF);
}

void look_in_vault(struct search *search)
{
	if (search_is_for_jit(search))
		offer_jit_file(search);
	if (search->file->kind != MMAP_FILE)
		return;
	if (search->artifact == ARTIFACT_DEBUG)
		offer_elf_file(search, true);
	/* For a debug file, a richer twin will do. If the binary is the vault's, it is the richest there. */
	if (search->artifact == ARTIFACT_BINARY ||
	    (search->artifact == ARTIFACT_DEBUG && search->best.fd < 0 &&
	     !search->binary_outline.has_symtab && search->places->last.found.place != PLACE_VAULT))
		offer_elf_file(search, false);
}
