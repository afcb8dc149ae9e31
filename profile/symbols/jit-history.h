/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives each function that a JIT has had a place of its own in one table. The first at an address stays
 * there. One that comes over it later is put beyond all addresses, and a sample's time says which of them
 * ran.
 */
#pragma once

#include "profile/symbols/symbol-table.h"

#define JIT_MAX_ANCESTORS 63

/* From `time` on, the code at `start` is the function at `offset` in the table. */
struct jit_reuse {
	uint64_t time;
	uint64_t start, size;
	uint64_t offset;
};

struct jit_history {
	struct jit_reuse *reuses; /* in the order of their times */
	size_t n_reuses;
	struct overlay overlay; /* of the reuses */
};

/*
 * These change the claims of a table that is not sealed yet, so that none overlap. They return 0 or a
 * negative errno. A process gets other offsets than its ancestors, so that one symbol file can hold the code
 * of all.
 */
int jit_history_init(struct jit_history *history, struct symbol_table *table, unsigned n_ancestors);

/* For claims whose times cannot be compared with the samples': an address that has several gets no name. */
int jit_history_drop_reused(struct symbol_table *table);

void jit_history_done(struct jit_history *history);

/* Where the table has the code that was at `address` at that time. */
uint64_t jit_history_offset(const struct jit_history *history, uint64_t address, uint64_t time);
