/* SPDX-License-Identifier: GPL-2.0-only */
/* The cache and a bundle, which has a cache inside it. */
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/content-id.h"
#include "profile/cache/paths.h"
#include "profile/cache/stash.h"
#include "profile/places/search.h"

/* A copy's time is up to this much earlier than its making. */
#define COPY_TIME_SLACK_NS (2 * NS_PER_SECOND)

static struct offer open_entry(const struct search *search, struct cache *cache, enum cache_role role,
                               struct id128 boot)
{
	const struct build_id *id =
		search->artifact == ARTIFACT_DEBUG_ALT ? &search->alt_id : &search->file->id;
	struct cache_entry entry = {};
	int r = cache_entry_open(cache, &(struct cache_key){.id = *id, .role = role, .boot = boot}, &entry);

	return (struct offer){
		.fd = r < 0 ? r : entry.fd,
		.certainty = CERTAINTY_CLAIM,
		.held = !entry.hard_link || search->place == PLACE_BUNDLE,
		.has_id = true,
	};
}

/* Modules come and go. While the boot lasts, the kernel knows more than a copy from before the end. */
static void offer_kallsyms(struct search *search, struct cache *cache)
{
	const struct places *places = search->places;
	struct offer offer = {.fd = -ENOENT};
	struct stat status;

	if (!id128_is_null(places->boot))
		offer = open_entry(search, cache, CACHE_KALLSYMS, places->boot);
	if (offer.fd < 0) {
		search_offer(search, open_entry(search, cache, CACHE_KALLSYMS, ID128_NULL));
		return;
	}
	offer.certainty = CERTAINTY_PROOF;
	if (fstat(offer.fd, &status) == 0 &&
	    timespec_ns(&status.st_mtim) + COPY_TIME_SLACK_NS < places->config.start->end_ns)
		offer.certainty = CERTAINTY_LIKELY;
	search_offer(search, offer);
}

static void offer_entries(struct search *search, struct cache *cache)
{
	enum cache_role binary = search->file->kind == MMAP_VDSO ? CACHE_VDSO : CACHE_ELF;

	if (search->artifact == ARTIFACT_KALLSYMS)
		offer_kallsyms(search, cache);
	if (search->artifact == ARTIFACT_SYMBOL_FILE)
		search_offer(search, open_entry(search, cache, CACHE_SYMBOL_FILE, ID128_NULL));
	if (search_is_for_debug(search))
		search_offer(search, open_entry(search, cache, CACHE_DEBUG, ID128_NULL));
	/* For a debug file, a richer twin will do. */
	if (search->artifact == ARTIFACT_BINARY || search->artifact == ARTIFACT_DEBUG)
		search_offer(search, open_entry(search, cache, binary, ID128_NULL));
}

static void offer_copy(struct search *search, int fd, enum certainty certainty)
{
	search_offer(search, (struct offer){.fd = fd, .certainty = certainty, .held = true});
}

/* Once the binary has had a content ID, its copies are the entries of that. */
static void offer_captured_copy(struct search *search, const struct captured_file *captured,
                                enum cache_role role)
{
	struct cache *cache = search->places->config.cache;
	const struct cache_key key = {.id = content_id_make(&captured->hash), .role = role};
	struct offer offer = {
		.fd = cache_open_content(cache, role == CACHE_ELF ? &captured->hash : &captured->debug_hash),
		.certainty = CERTAINTY_PROOF,
		.held = true,
	};
	struct cache_entry entry;

	if (offer.fd < 0 && cache_entry_open(cache, &key, &entry) >= 0) {
		offer.fd = entry.fd;
		offer.has_id = true;
	}
	search_offer(search, offer);
}

static void offer_captured(struct search *search)
{
	const struct places_config *config = &search->places->config;
	const struct captured_file *captured = NULL;

	for (size_t i = 0; i < search->file->n_mappings && !(captured && captured->has_copy); i++)
		captured = captured_find_file(config->captured, search->file->mappings[i]);
	if (captured && captured->has_copy && search->artifact == ARTIFACT_BINARY)
		offer_captured_copy(search, captured, CACHE_ELF);
	if (captured && captured->has_debug_copy && search->artifact == ARTIFACT_DEBUG)
		offer_captured_copy(search, captured, CACHE_DEBUG);
}

static void offer_captured_jit(struct search *search)
{
	const struct mapping *mapping = search->file->mappings[0];
	enum jit_format format = search->artifact == ARTIFACT_JIT_MAP ? JIT_FORMAT_MAP : JIT_FORMAT_DUMP;

	offer_copy(search, captured_open_jit(search->places->config.captured, mapping, format, NULL),
	           CERTAINTY_PROOF);
}

void look_in_cache(struct search *search)
{
	const struct places_config *config = &search->places->config;
	const struct needed_file *file = search->file;
	bool for_binary = search->artifact == ARTIFACT_BINARY;

	if (search_is_for_jit(search))
		offer_captured_jit(search);
	else
		offer_captured(search);
	if (search_wants(search, CERTAINTY_CLAIM))
		offer_entries(search, config->cache);

	if (for_binary && search->best.fd < 0 && build_id_is_content_id(&file->id))
		offer_copy(search, cache_open_by_content_id(config->cache, &file->id), CERTAINTY_PROOF);
	if (search->artifact == ARTIFACT_JIT_MAP || (for_binary && file->id.size == 0))
		for (size_t i = 0; i < file->n_mappings && search->best.fd < 0; i++)
			offer_copy(search, stash_open(config->cache, config->scan, file->mappings[i]),
			           CERTAINTY_PROOF);
}

/* A bundle without a manifest has files with no ID at their paths, and names a JIT's code by its map. */
void look_in_bundle(struct search *search)
{
	const struct places *places = search->places;
	const struct needed_file *file = search->file;
	char map[32];

	offer_entries(search, places->bundle_cache);
	if (places->bundle_has_manifest)
		return;
	if (search->artifact == ARTIFACT_BINARY && file->id.size == 0 && path_is_tame(file->path))
		offer_copy(search, open_in_root(places->bundle_fd, file->path), CERTAINTY_CLAIM);
	if (search->artifact == ARTIFACT_JIT_MAP) {
		snprintf(map, sizeof(map), "/tmp/perf-%" PRIu32 ".map", file->mappings[0]->pid);
		offer_copy(search, open_in_root(places->bundle_fd, map), CERTAINTY_CLAIM);
	}
}
