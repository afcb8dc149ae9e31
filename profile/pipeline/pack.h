/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a bundle: repairs copies of recordings, and packs them with all that names their samples. */
#pragma once

#include "profile/pipeline/analysis.h"

/* One recording, once it is in the bundle. */
struct packed_recording {
	const struct analysis *analysis;
	const char *input;
	const struct manifest_recording *member;
	const char *kallsyms; /* the member with its kernel's symbols, or NULL */
};

struct pack_options {
	const char *const *inputs;
	size_t n_inputs;
	const char *output;
	const struct resolve_options *resolve;
	struct downloader *downloader;
	bool keep_stacks;

	/* Returns 0, or an error that it has logged. The bundle may still fail afterwards. */
	int (*packed)(const struct packed_recording *recording, void *userdata);
	void *userdata;
};

/* Each file counts once, however many recordings need it. */
struct bundle_contents {
	size_t binaries, debug_files, jit_maps;
	bool kallsyms;
};

/* Returns 0, or an error that it has logged. */
int pack_bundle(const struct pack_options *options, struct bundle_contents *ret);
