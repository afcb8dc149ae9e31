/* SPDX-License-Identifier: GPL-2.0-only */
/* The first byte picks the form: a map, a jitdump with or without times, or kallsyms. */
#include "lib/macro.h"
#include "profile/symbols/from-jit.h"
#include "profile/symbols/from-kallsyms.h"
#include "profile/symbols/jit-history.h"
#include "tests/fuzz/sealed-table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_history(const struct jit_history *history, const struct symbol_table *table)
{
	if (table->had_overlaps)
		abort();
	for (size_t i = 0; i < history->n_reuses; i++) {
		const struct jit_reuse *reuse = &history->reuses[i];

		/* By then it is this function, or one that came after it. */
		if (jit_history_offset(history, reuse->start, reuse->time) < reuse->offset)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t dump_header[40] = {'D', 'T', 'i', 'J', 1, [8] = 40};
	_cleanup_(symbol_table_done) struct symbol_table table = {};
	_cleanup_(jit_history_done) struct jit_history history = {};
	_cleanup_fclose_ FILE *file = fmemopen(NULL, sizeof(dump_header) + size + 1, "w+");
	struct kallsyms kallsyms = {.anchor = "_text"};
	unsigned form;

	if (size < 2 || !file)
		return 0;
	form = data[0] % 4;
	if (data[0] & 4)
		fwrite(dump_header, sizeof(dump_header), 1, file);
	fwrite(data + 1, size - 1, 1, file);
	rewind(file);

	if (form == 0)
		symbols_from_jit_map(file, &table);
	else if (form == 1)
		symbols_from_kallsyms(file, &kallsyms, &table);
	else if (symbols_from_jitdump(file, &table) >= 0 &&
	         (form == 2 ? jit_history_init(&history, &table, 0) : jit_history_drop_reused(&table)) < 0)
		abort();
	free(kallsyms.modules);
	seal_and_check(&table);
	if (form >= 2)
		check_history(&history, &table);
	return 0;
}
