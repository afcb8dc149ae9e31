/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * With `--call-graph dwarf` a sample has a copy of the stack and the registers, and so the program's data. An
 * unwinder needs only the words that point into code or into the stack. This editor zeroes all others.
 */
#pragma once

#include "lib/hash-table.h"
#include "profile/recording/perfdata/writer.h"
#include "profile/recording/scan.h"

struct scrubber {
	struct record_editor editor;
	struct perfdata *perfdata;
	const struct stack_arch *arch;
	htab_t code_pages; /* those to which a word of some sample points, with the process */
	uint8_t record[RECORD_MAX];
};

/* Replays the recording, to learn where each process has code. Returns 0, or logs its error. */
int scrubber_init(struct scrubber *scrubber, struct scan *scan);
void scrubber_done(struct scrubber *scrubber);
