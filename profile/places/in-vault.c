/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/search.h"

static struct vault_client *connect_once(struct places *places)
{
	if (!TAKE_VALUE(places->vault_tried, true))
		vault_view_open(&places->vault, places->config.options->socket, places->config.scan,
		                places->boot);
	return places->vault.client;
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

/* An inode means nothing without its boot. */
static enum reason open_by_inode(const struct search *search, enum vault_kind kind, int *ret_fd)
{
	const struct needed_file *file = search->file;
	struct places *places = search->places;
	_cleanup_free_ struct vault_record *records = NULL;

	if (!mapping_has_identity(file->mappings[0]) || id128_is_null(places->boot) || !connect_once(places))
		return REASON_NOT_RECORDED;
	records = calloc(file->n_mappings, sizeof(*records));
	if (!records)
		return REASON_UNREADABLE;
	for (size_t i = 0; i < file->n_mappings; i++)
		records[i] = vault_view_record(&places->vault, file->mappings[i]);
	return vault_open_by_file(places->vault.client, kind, records, file->n_mappings, ret_fd);
}

static void offer_elf_file(struct search *search, bool debug)
{
	struct needed_file *file = search->file;
	enum reason reason;
	int fd = -1;

	if (file->id.size > 0)
		reason = (debug ? vault_open_debug_by_id : vault_open_by_id)(connect_once(search->places),
		                                                             &file->id, &fd);
	else
		reason = open_by_inode(search, debug ? VAULT_KIND_DEBUG : VAULT_KIND_BINARY, &fd);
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
	if (!mapping->jit || id128_is_null(places->boot) ||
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
