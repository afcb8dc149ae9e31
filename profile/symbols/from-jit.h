/* SPDX-License-Identifier: GPL-2.0-only */
/* What a JIT says of its code. Both forms may be cut short, as the JIT may still be writing. */
#pragma once

#include <stdio.h>

#include "profile/symbols/symbol-table.h"

#define JIT_MAX_NAME 65535 /* bytes. A longer one is cut. */

/*
 * A /tmp/perf-PID.map. Returns 0, 1 if perf would misread the end of a line, or a
 * negative errno.
 */
int symbols_from_jit_map(FILE *file, struct symbol_table *table);

enum jitdump_clock {
	JITDUMP_MONOTONIC,
	JITDUMP_CPU_COUNTER,
};

/* A jit-PID.dump. Returns its clock, -EBADMSG if it is none, or another negative errno. */
int symbols_from_jitdump(FILE *file, struct symbol_table *table);
