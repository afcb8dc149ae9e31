/* SPDX-License-Identifier: GPL-2.0-only */
/* One question to the places. Each place offers what it has, and search.c checks and weighs the offers. */
#pragma once

#include "lib/fileid/twins.h"
#include "profile/places/artifact.h"
#include "profile/repair/vault-view.h"

struct places {
	struct places_config config;
	struct id128 boot; /* of the recording; null if not known */
	bool other_pids;   /* its pids mean nothing here */

	int bundle_fd;
	struct cache *bundle_cache;
	bool bundle_has_manifest;

	struct vault_view vault; /* connected when first asked */
	bool vault_tried;

	const struct mapping **jitdumps;
	size_t n_jitdumps;

	/* The binary that was found last. The search for its debug file, which comes next, needs it. */
	struct {
		const struct needed_file *file;
		struct build_id id;
		struct found found;
	} last;
};

/* What shows that a file is the one that ran. */
enum certainty {
	CERTAINTY_CLAIM = 1, /* its ID, or the user's word */
	CERTAINTY_LIKELY,    /* it was seen with this recording, or in its process */
	CERTAINTY_PROOF,
};

struct offer {
	int fd; /* or a negative errno */
	enum certainty certainty;
	bool held;
	bool has_id; /* the place has checked that. Otherwise the file itself must show it. */
};

struct search {
	struct places *places;
	struct needed_file *file;
	enum artifact artifact;
	/* For ARTIFACT_DEBUG: the file that it must belong to. */
	int binary;
	struct elf_outline binary_outline;
	struct build_id alt_id; /* for ARTIFACT_DEBUG_ALT, where `binary` is the file that links to it */

	enum place place; /* that is being asked */
	struct offer best;
	enum place best_place;
	struct elf_outline best_outline;
	int error;      /* the first failure of a place */
	bool contested; /* several programs have the ID, so only proof will do */
};

/* Takes the descriptor. */
void search_offer(struct search *search, struct offer offer);

/* Whether an offer with this certainty could change the answer. */
bool search_wants(const struct search *search, enum certainty certainty);

/* The places. */
void look_in_bundle(struct search *search);
void look_in_cache(struct search *search);
void look_in_vault(struct search *search);
void look_on_host(struct search *search);
void look_in_process(struct search *search);
void look_below_symfs(struct search *search);
void look_in_debuginfod(struct search *search);

/* On the wall clock. */
struct jit_lifetime {
	int64_t earliest_fork, earliest_start; /* 0 if that was before the recording */
	int64_t latest_start;
	int64_t latest_end; /* of the recording, if the process outlived that */
};

struct jit_lifetime jit_lifetime_of(const struct places *places, const struct jit *jit);

/* What look_on_host() and look_in_process() do for a JIT. */
void look_for_jit_on_host(struct search *search);
void look_for_jit_in_process(struct search *search);

static inline bool search_is_for_jit(const struct search *search)
{
	return search->artifact == ARTIFACT_JIT_MAP || search->artifact == ARTIFACT_JITDUMP;
}

static inline bool search_is_for_debug(const struct search *search)
{
	return search->artifact == ARTIFACT_DEBUG || search->artifact == ARTIFACT_DEBUG_ALT;
}
