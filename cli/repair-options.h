/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that `report`, `fix` and `archive` share, and the recordings that they are given. */
#pragma once

#include "cli/verb.h"

#include "profile/places/download.h"
#include "profile/repair/resolve.h"

enum {
	OPTION_LEDGER = 0x100,
	OPTION_SYMFS,
	OPTION_TRUST_PATH,
	OPTION_DEBUGINFOD,
	OPTION_FIRST_FREE,
};

/* clang-format off */
#define REPAIR_OPTIONS \
	{"input", required_argument, NULL, 'i'}, \
	{"ledger", required_argument, NULL, OPTION_LEDGER}, \
	{"symfs", required_argument, NULL, OPTION_SYMFS}, \
	{"trust-path", no_argument, NULL, OPTION_TRUST_PATH}, \
	{"verbose", no_argument, NULL, 'v'}
#define DEBUGINFOD_OPTION {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD}
/* clang-format on */

#define INPUT_HELP "  -i, --input=FILE     The recording (perf.data); - is standard input\n"
#define DEBUGINFOD_HELP "      --debuginfod     Fetch what is still missing from $DEBUGINFOD_URLS\n"
#define RESOLVE_HELP \
	"      --ledger=FILE    Take IDs from the output of 'buildidctl ledger export'\n" \
	"      --trust-path     Go by the path where the mapped file cannot be verified\n" \
	"      --symfs=DIR      Likewise, with the files below DIR\n" \
	"  -v, --verbose        Say why each origin of IDs declined\n"

struct repair_options {
	struct resolve_options resolve;
	bool debuginfod;
	bool out_of_memory;

	/* Complete after repair_options_finish(). */
	const char **inputs;
	size_t n_inputs, inputs_room;
	struct downloader *downloader;
};

void repair_options_take(struct repair_options *options, int option);

enum cache_use {
	CACHE_UNUSED,
	CACHE_READ,
	CACHE_COPIED, /* from or to, so that each copy is checked by its hash */
};

/* Call it after the last option. Returns 0, or what the verb is to return. */
int repair_options_finish(struct repair_options *options, int argc, char **argv, enum cache_use use);
void repair_options_done(struct repair_options *options);

/* Returns the exit status for one recording, or an error that it has logged. */
typedef int (*input_handler)(const char *input, void *userdata);

/* Goes on after a failure, and returns the first. Where there are several, each has its name above it. */
int for_each_input(const struct repair_options *options, input_handler handler, void *userdata);
