/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/search.h"

#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/content-id.h"
#include "lib/fileid/jit-files.h"
#include "profile/cache/id-note.h"
#include "profile/cache/paths.h"

bool search_wants(const struct search *search, enum certainty certainty)
{
	if (search->artifact == ARTIFACT_DEBUG)
		return search->best.fd < 0 || !search->best_outline.has_symtab ||
		       !search->best_outline.has_dwarf;
	/* A JIT may have written more since. */
	if (search_is_for_jit(search))
		return true;
	if (search->best.fd < 0 || search->artifact == ARTIFACT_DEBUG_ALT)
		return search->best.fd < 0 && (!search->contested || certainty == CERTAINTY_PROOF);
	return certainty > search->best.certainty;
}

static void take(struct search *search, struct offer *offer, const struct elf_outline *outline)
{
	closep(&search->best.fd);
	search->best = *offer;
	search->best_place = search->place;
	search->best_outline = outline ? *outline : (struct elf_outline){};
	offer->fd = -1;
}

/* Returns 0, -ENOENT for another file, or why it could not be read. */
static int check_id(const struct search *search, struct offer *offer)
{
	const struct build_id *id = &search->file->id;
	struct content_hash hash;
	int r;

	if (!build_id_is_content_id(id))
		return offer->has_id || id->size == 0 || id_note_matches(offer->fd, id) ? 0 : -ENOENT;

	offer->certainty = CERTAINTY_PROOF;
	if (offer->has_id)
		return 0;
	r = file_copy(offer->fd, -1, NULL, &hash);
	return r < 0 ? r : content_id_matches(id, &hash) ? 0 : -ENOENT;
}

static bool is_twin_of_best(const struct search *search, int fd)
{
	return search->file->kind == MMAP_VDSO || file_contents_equal(search->best.fd, fd) ||
	       twins_compare(search->best.fd, fd) > 0;
}

/* The better evidence decides which program ran. A twin that is held and as rich may stand in for it. */
static int weigh_binary(struct search *search, struct offer *offer)
{
	struct elf_outline outline;
	int r;

	/* A recording can name any file, and only programs may be copied or packed. */
	r = elf_outline_read(offer->fd, &outline);
	if (r < 0)
		return r == -ENOEXEC && search->file->id.size > 0 ? -ENOENT : r;
	r = check_id(search, offer);
	if (r < 0)
		return r;
	if (!outline.whole && offer->certainty < CERTAINTY_PROOF && !offer->has_id)
		return -EBADMSG;
	if (!search_wants(search, offer->certainty))
		return 0;

	if (search->best.fd >= 0 && search->best.held && search->best_outline.richness >= outline.richness &&
	    is_twin_of_best(search, offer->fd))
		search->best.certainty = offer->certainty;
	else
		take(search, offer, &outline);
	return 0;
}

static int weigh_debug_file(struct search *search, struct offer *offer)
{
	struct elf_outline outline;
	int r;

	r = elf_outline_read(offer->fd, &outline);
	if (r < 0 || !outline.whole)
		return r < 0 ? r : -EBADMSG;
	if (!elf_outline_adds_to(&outline, &search->binary_outline) ||
	    (search->best.fd >= 0 && outline.richness <= search->best_outline.richness))
		return 0;
	r = twins_compare(search->binary, offer->fd);
	if (r > 0)
		take(search, offer, &outline);
	return MIN(r, 0);
}

/*
 * The newest state wins. One that only adds to another is a later state of the same file. One that was
 * written anew is taken only with proof that the same process wrote it.
 */
static int weigh_jit_file(struct search *search, struct offer *offer)
{
	bool is_map = search->artifact == ARTIFACT_JIT_MAP;
	struct stat status, best = {};

	if (fstat(offer->fd, &status) < 0 || (search->best.fd >= 0 && fstat(search->best.fd, &best) < 0))
		return -errno;
	if (!(is_map ? jit_looks_like_map : jit_looks_like_dump)(offer->fd))
		return -ENOENT;
	if ((uint64_t)status.st_size > (is_map ? JIT_MAP_MAX_SIZE : JITDUMP_MAX_SIZE))
		return -EFBIG;

	if (search->best.fd >= 0 && file_begins_with(search->best.fd, offer->fd))
		return 0;
	if (search->best.fd < 0 ||
	    (offer->certainty == CERTAINTY_PROOF &&
	     timespec_ns(&status.st_mtim) >= timespec_ns(&best.st_mtim)) ||
	    file_begins_with(offer->fd, search->best.fd))
		take(search, offer, NULL);
	return 0;
}

static int weigh(struct search *search, struct offer *offer)
{
	if (search_is_for_jit(search))
		return weigh_jit_file(search, offer);
	if (search->artifact == ARTIFACT_BINARY)
		return weigh_binary(search, offer);
	if (search->artifact == ARTIFACT_DEBUG)
		return weigh_debug_file(search, offer);
	if (search_wants(search, offer->certainty))
		take(search, offer, NULL);
	return 0;
}

static bool means_not_here(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -ESRCH || error == -ESTALE ||
	       error == -EBADFD || error == -ELOOP || error == -ENAMETOOLONG;
}

void search_offer(struct search *search, struct offer offer)
{
	int r = offer.fd < 0 ? offer.fd : weigh(search, &offer);

	closep(&offer.fd);
	if (r < 0 && !means_not_here(r) && search->error == 0)
		search->error = r == -EPERM ? -EACCES : r;
}
