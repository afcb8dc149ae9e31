/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/places.h"

#include <assert.h>
#include <fcntl.h>

#include "lib/fileid/debug-file.h"
#include "lib/fileid/jit-files.h"
#include "lib/log.h"
#include "lib/nameless.h"
#include "profile/bundle/manifest.h"
#include "profile/cache/entries.h"
#include "profile/places/search.h"

/* In the order of asking. Those that hold copies come first, and the slowest is last. */
static const struct {
	const char *name;
	void (*look)(struct search *search);
	enum certainty at_best;
	bool touches_mount; /* of the mapped file */
} place_table[PLACE_COUNT] = {
	[PLACE_BUNDLE] = {.name = "bundle", .look = look_in_bundle, .at_best = CERTAINTY_PROOF},
	[PLACE_CACHE] = {.name = "cache", .look = look_in_cache, .at_best = CERTAINTY_PROOF},
	[PLACE_VAULT] = {.name = "vault", .look = look_in_vault, .at_best = CERTAINTY_LIKELY},
	[PLACE_HOST] = {.name = "host",
                        .look = look_on_host,
                        .at_best = CERTAINTY_PROOF,
                        .touches_mount = true},
	[PLACE_PROCESS] = {.name = "process",
                           .look = look_in_process,
                           .at_best = CERTAINTY_LIKELY,
                           .touches_mount = true},
	[PLACE_SYMFS] = {.name = "symfs", .look = look_below_symfs, .at_best = CERTAINTY_CLAIM},
	[PLACE_DEBUGINFOD] = {.name = "debuginfod", .look = look_in_debuginfod, .at_best = CERTAINTY_CLAIM},
};

static int open_bundle(struct places *places)
{
	const char *directory = places->config.bundle;

	places->bundle_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (places->bundle_fd < 0)
		return log_error_errno(errno, "Cannot open %s: %m", directory);
	places->bundle_has_manifest = faccessat(places->bundle_fd, BUNDLE_MANIFEST, F_OK, 0) == 0;
	return cache_new_confined(places->bundle_fd, BUNDLE_CACHE, &places->bundle_cache) < 0 ? log_oom() : 0;
}

static int list_jitdumps(struct places *places)
{
	const struct scan *scan = places->config.scan;

	places->jitdumps = calloc(scan->n_mappings + 1, sizeof(struct mapping *));
	if (!places->jitdumps)
		return log_oom();
	for (size_t i = 0; i < scan->n_mappings; i++)
		if (!scan->mappings[i]->guest && jit_path_is_dump(scan->mappings[i]->path))
			places->jitdumps[places->n_jitdumps++] = scan->mappings[i];
	return 0;
}

int places_new(const struct places_config *config, struct places **ret)
{
	_cleanup_(places_freep) struct places *places = malloc(sizeof(*places));
	struct id128 boot;
	int r;

	assert(config->scan && config->start && config->options);

	if (!places)
		return log_oom();
	boot = config->scan->recording->perfdata->stats.boot;
	if (id128_is_null(boot) && config->start->this_boot && !config->bundle)
		boot = boot_id_current();
	*places = (struct places){
		.config = *config,
		.boot = boot,
		.other_pids =
			config->start->other_host || (!id128_is_null(boot) && !boot_id_is_current(boot)),
		.bundle_fd = -1,
		.last.found.fd = -1,
	};
	if (!config->bundle && !proc_is_mounted())
		log_warning(
			"/proc is not mounted. Without it the kernel's symbols and running processes are out of reach, "
			"and on some file systems a file with no ID cannot be recognized.");
	r = config->bundle ? open_bundle(places) : list_jitdumps(places);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(places);
	return 0;
}

void places_free(struct places *places)
{
	if (!places)
		return;
	closep(&places->last.found.fd);
	free(places->jitdumps);
	vault_view_done(&places->vault);
	cache_free(places->bundle_cache);
	closep(&places->bundle_fd);
	free(places);
}

struct id128 places_boot(const struct places *places)
{
	return places->boot;
}

bool places_have_hard_link(const struct places *places, const struct needed_file *file)
{
	const struct cache_key key = {.id = file->id, .role = CACHE_ELF};
	struct cache_entry entry;

	if (!places->config.cache || cache_entry_open(places->config.cache, &key, &entry) < 0)
		return false;
	close(entry.fd);
	return entry.hard_link;
}

static bool can_have(const struct needed_file *file, enum artifact artifact)
{
	/* No name is better than a wrong one. */
	if (file->n_mappings == 0 || file->guessed)
		return false;
	if (artifact == ARTIFACT_KALLSYMS)
		return file->id.size > 0;
	if (artifact == ARTIFACT_JIT_MAP || artifact == ARTIFACT_JITDUMP)
		return file->kind == MMAP_ANONYMOUS;
	return file->kind == MMAP_FILE || file->kind == MMAP_VDSO ||
	       (file->kind == MMAP_MODULE && file->id.size > 0);
}

static int ask_places(struct search *search, struct found *ret)
{
	const struct places_config *config = &search->places->config;
	bool unreachable = captured_is_unreachable(config->captured, search->file->mappings[0]);

	search->best.fd = -1;
	for (enum place place = 0; place < PLACE_COUNT; place++) {
		if ((place == PLACE_BUNDLE) != !!config->bundle ||
		    (unreachable && place_table[place].touches_mount))
			continue;
		search->place = place;
		if (search_wants(search, place_table[place].at_best))
			place_table[place].look(search);
	}
	if (search->best.fd < 0)
		return search->error ?: -ENOENT;

	search->file->only_in_vault |= search->best_place == PLACE_VAULT;
	log_debug("Place '%s' has a file for %s", place_table[search->best_place].name, search->file->path);
	*ret = (struct found){
		.fd = search->best.fd,
		.place = search->best_place,
		.held = search->best.held,
		.other_boot =
			search->artifact == ARTIFACT_KALLSYMS && search->best.certainty == CERTAINTY_CLAIM,
	};
	return 0;
}

static bool had_several_contents(const struct places *places, const struct needed_file *file)
{
	for (size_t i = 0; i < file->n_mappings; i++) {
		const struct captured_file *captured =
			captured_find_file(places->config.captured, file->mappings[i]);

		if (captured && captured->contested)
			return true;
	}
	return false;
}

static int find_binary(struct places *places, struct needed_file *file)
{
	struct found found;
	int r;

	if (build_id_compare(&places->last.id, &file->id) == 0 && places->last.file == file)
		return 0;
	if (had_several_contents(places, file)) {
		file->reason = REASON_ID_CONTESTED;
		return -ENOTUNIQ;
	}
	r = ask_places(&(struct search){.places = places, .file = file, .artifact = ARTIFACT_BINARY}, &found);
	if (r < 0)
		return r;
	closep(&places->last.found.fd);
	places->last.file = file;
	places->last.id = file->id;
	places->last.found = found;
	return 0;
}

static int open_binary(struct places *places, struct needed_file *file, struct found *ret)
{
	int r;

	/* It may have been kept since. */
	if (!places->last.found.held)
		places->last.file = NULL;
	r = find_binary(places, file);
	if (r < 0)
		return r;
	*ret = places->last.found;
	ret->fd = fcntl(ret->fd, F_DUPFD_CLOEXEC, 3);
	return ret->fd < 0 ? -errno : 0;
}

static int open_debug_file(struct places *places, struct needed_file *file, struct found *ret)
{
	struct search search = {.places = places, .file = file, .artifact = ARTIFACT_DEBUG};
	int r;

	r = find_binary(places, file);
	if (r < 0)
		return r;
	search.binary = places->last.found.fd;
	r = elf_outline_read(search.binary, &search.binary_outline);
	return r < 0 ? r : ask_places(&search, ret);
}

static int open_alt_file(struct places *places, struct needed_file *file, struct found *ret)
{
	struct search search = {.places = places, .file = file, .artifact = ARTIFACT_DEBUG_ALT};
	_cleanup_close_ int linking = -1;
	struct found found;
	int r;

	r = open_debug_file(places, file, &found) >= 0 ? 0 : open_binary(places, file, &found);
	if (r < 0)
		return r;
	search.binary = linking = found.fd;
	search.alt_id = debug_alt_file_id(linking);
	return search.alt_id.size > 0 ? ask_places(&search, ret) : -ENOENT;
}

int places_open(struct places *places, struct needed_file *file, enum artifact artifact, struct found *ret)
{
	assert(places && file && ret);

	if (!can_have(file, artifact))
		return -ENOENT;
	if (artifact == ARTIFACT_BINARY)
		return open_binary(places, file, ret);
	if (artifact == ARTIFACT_DEBUG)
		return open_debug_file(places, file, ret);
	if (artifact == ARTIFACT_DEBUG_ALT)
		return open_alt_file(places, file, ret);
	return ask_places(&(struct search){.places = places, .file = file, .artifact = artifact}, ret);
}
