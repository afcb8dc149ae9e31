/* SPDX-License-Identifier: GPL-2.0-only */
/* What the daemon tells the journal. The IDs and fields are part of the interface. */
#pragma once

#include "bpf/loader.h"
#include "daemon/counters/model.h"
#include "daemon/journal/budget.h"
#include "daemon/stacks/model.h"

#define MESSAGE_START "47c3357067d04ecda274e70a99b4a64c"
#define MESSAGE_FILE_FAULT "53a26e308f49462bbbb9410eb8a76fa2"
#define MESSAGE_FILE_MISSING "0e9005c2b97846c7ba82dd23920d3b13"
#define MESSAGE_RECORDER "1f5163efcde6462da997f6d9ebe98c70"
#define MESSAGE_MISMATCH "1a942b9662674bb59e73867752de65de"
#define MESSAGE_STACK "6c1f0b7e52a94d3c8e47d09ab3f5e218"
#define MESSAGE_SUMMARY "581ca9714c8447088d2f25faaee5c028"
#define MESSAGE_HELD_BACK "d83be10e31014917994ef5964ce455f6"

enum entry_kind {
	ENTRY_FILE_FAULT,
	ENTRY_FILE_MISSING,
	ENTRY_RECORDER,
	ENTRY_MISMATCH,
	ENTRY_STACK,
	ENTRY_KIND_COUNT,
};

struct journal {
	uint64_t burst;
	struct budget budgets[ENTRY_KIND_COUNT];
};

void journal_start(const struct counter_info *info, const char *kernel, bool resumed);
void journal_file(struct journal *journal, const struct sighting *sighting);
void journal_stack_file(struct journal *journal, const struct stack_file *file);
void journal_recorder(struct journal *journal, const struct recorder *recorder, const struct counts *counts);
void journal_mismatch(struct journal *journal, const struct event *event);

/* Says what was held back and renews the budgets. Writes the totals if they have changed, and returns that.
 */
bool journal_summary(struct journal *journal, const struct model *model, struct summarized *last);
