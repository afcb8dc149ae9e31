/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A hash lookup costs as much as all the rest of counting a record. So an event counts in the cell at its
 * ID modulo the number of cells, if that was free when it opened, and its slot gets a copy on demand.
 */
#pragma once

#include "bpf/kernel.bpf.h"

#define CELL_COUNT 4096

static struct cell {
	__u64 id; /* 0 if free */
	struct event_counts counts;
} __attribute__((aligned(64))) cells[CELL_COUNT];

static __always_inline struct cell *cell_for(__u64 id)
{
	struct cell *cell = &cells[id % CELL_COUNT];

	/* Or else the compiler works the address out again at each use. */
	barrier_var(cell);
	return cell;
}

static __always_inline void claim_cell(__u64 id, const struct event_counts *counts)
{
	struct cell *cell = cell_for(id);

	if (__sync_val_compare_and_swap(&cell->id, 0, id) == 0)
		cell->counts = *counts;
}

static __always_inline void release_cell(__u64 id, struct event_counts *final)
{
	struct cell *cell = cell_for(id);

	if (cell->id != id)
		return;
	*final = cell->counts;
	cell->counts = (struct event_counts){};
	__sync_val_compare_and_swap(&cell->id, id, 0);
}

/* For a copy that races with the event's end, and must not undo the final value. Returns the increase. */
static __always_inline __u64 raise_count(__u64 *count, __u64 value)
{
	__u64 known = *count;

	return value > known && __sync_val_compare_and_swap(count, known, value) == known ? value - known : 0;
}

static __always_inline void copy_cell(__u64 id, struct event_counts *copy)
{
	struct cell *cell = cell_for(id);
	struct event_counts seen;

	if (cell->id != id)
		return;
	barrier();
	seen = cell->counts;
	if (seen.mmaps == copy->mmaps && seen.missing == copy->missing && seen.faults == copy->faults)
		return;
	/* With a full barrier, to be sure that those were not the next owner's counts. */
	if (__sync_val_compare_and_swap(&cell->id, id, id) != id)
		return;
	raise_count(&copy->mmaps, seen.mmaps);
	raise_count(&copy->missing, seen.missing);
	raise_count(&copy->faults, seen.faults);
}
