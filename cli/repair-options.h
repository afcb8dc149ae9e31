/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that `report` and `fix` share. */
#pragma once

#include "cli/verb.h"
#include "repair/resolve.h"

enum {
	OPTION_LEDGER = 0x100,
	OPTION_SYMFS,
	OPTION_TRUST_PATH,
	OPTION_FIRST_FREE,
};

/* clang-format off */
#define RESOLVE_OPTIONS \
	{"input", required_argument, NULL, 'i'}, \
	{"ledger", required_argument, NULL, OPTION_LEDGER}, \
	{"symfs", required_argument, NULL, OPTION_SYMFS}, \
	{"trust-path", no_argument, NULL, OPTION_TRUST_PATH}, \
	{"verbose", no_argument, NULL, 'v'}
/* clang-format on */

#define INPUT_HELP "  -i, --input=FILE     The recording (perf.data); - is standard input\n"
#define RESOLVE_HELP \
	"      --ledger=FILE    Take IDs from the output of 'buildidctl ledger export'\n" \
	"      --trust-path     Go by the path where the mapped file cannot be verified\n" \
	"      --symfs=DIR      Likewise, with the files below DIR\n" \
	"  -v, --verbose        Say why each origin of IDs declined\n"

void resolve_options_take(struct resolve_options *options, const char **input, int option);

/* Call it after the last option. Returns 0, or what the verb is to return. */
int resolve_options_finish(struct resolve_options *options, int argc, char **argv);
