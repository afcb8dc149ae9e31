/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/from-kallsyms.h"

#include <ctype.h>

#include "lib/array.h"

#define KERNEL_PAGE 4096 /* the smallest */
#define NO_MODULE UINT32_MAX

struct kallsyms_line {
	uint64_t address;
	uint32_t name; /* 0 for what only ends the function before it */
	uint32_t module;
	uint32_t order;
};

struct kallsyms_reader {
	struct kallsyms *kallsyms;
	struct symbol_table *table;
	struct kallsyms_line *lines;
	size_t n_lines, lines_room;
	bool unsorted;
};

/* A module's lines come together. Returns its index. */
static int note_module(struct kallsyms_reader *reader, const char *name, size_t length)
{
	struct kallsyms *kallsyms = reader->kallsyms;
	int offset;

	if (kallsyms->n_modules > 0) {
		const char *last = reader->table->strings + kallsyms->modules[kallsyms->n_modules - 1].name;

		if (strncmp(last, name, length) == 0 && last[length] == '\0')
			return (int)kallsyms->n_modules - 1;
	}
	offset = symbol_table_add_strings(reader->table, name, length);
	if (offset < 0)
		return offset;
	if (!ARRAY_RESERVE(kallsyms->modules, kallsyms->modules_room, kallsyms->n_modules + 1))
		return -ENOMEM;
	kallsyms->modules[kallsyms->n_modules] =
		(struct kallsyms_module){.name = (uint32_t)offset, .first_function = UINT64_MAX};
	return (int)kallsyms->n_modules++;
}

static bool is_function(char type, const char *name)
{
	return (type == 't' || type == 'T' || type == 'w' || type == 'W') && name[0] != '$' &&
	       (name[0] != '_' || name[1] != 'e' || (!streq(name, "_etext") && !streq(name, "_einittext")));
}

/* strtoull() is slow enough to show in `report`, at 200,000 lines. Returns what follows the digits. */
static char *read_address(char *text, uint64_t *ret)
{
	for (*ret = 0; isxdigit((unsigned char)*text); text++)
		*ret = *ret << 4 | (uint64_t)((*text & 0xf) + (*text > '9' ? 9 : 0));
	return text;
}

/* "ADDRESS TYPE NAME", and for a module a tab and "[MODULE]". */
static int read_line(struct kallsyms_reader *reader, char *text)
{
	struct kallsyms *kallsyms = reader->kallsyms;
	struct kallsyms_line line = {.module = NO_MODULE, .order = (uint32_t)reader->n_lines};
	char *rest, *name;
	size_t length;
	int r;

	rest = read_address(text, &line.address);
	if (line.address == 0 || rest[0] != ' ' || rest[1] == '\0' || rest[2] != ' ')
		return 0;
	name = rest + 3;
	length = strcspn(name, "\t\r\n");
	if (name[length] == '\t' && name[length + 1] == '[') {
		/* BPF programs come and go, and the recording names those of its time. */
		if (kallsyms->skip_modules || strncmp(name + length, "\t[bpf]", strlen("\t[bpf]")) == 0)
			return 0;
		r = note_module(reader, name + length + 2, strcspn(name + length + 2, "]"));
		if (r < 0)
			return r;
		line.module = (uint32_t)r;
	}
	name[length] = '\0';
	if (line.module == NO_MODULE && kallsyms->anchor_address == 0 && streq(name, kallsyms->anchor))
		kallsyms->anchor_address = line.address;

	if (is_function(rest[1], name)) {
		r = symbol_table_add_strings(reader->table, name, length);
		if (r < 0)
			return r;
		line.name = (uint32_t)r;
		if (line.module != NO_MODULE && line.address < kallsyms->modules[line.module].first_function)
			kallsyms->modules[line.module].first_function = line.address;
	}
	if (reader->n_lines == SYMBOL_TABLE_MAX_CLAIMS)
		return -EFBIG;
	if (!ARRAY_RESERVE(reader->lines, reader->lines_room, reader->n_lines + 1))
		return -ENOMEM;
	reader->unsorted |= reader->n_lines > 0 && reader->lines[reader->n_lines - 1].address > line.address;
	reader->lines[reader->n_lines++] = line;
	return 0;
}

static int compare_lines(const void *left, const void *right)
{
	const struct kallsyms_line *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->order, b->order);
}

/*
 * There are no sizes, but every function is listed, so each ends at the next symbol. The last of a module
 * gets no more than the rest of its page and one more. Of aliases perf shows the last.
 */
static int claim_functions(const struct kallsyms_reader *reader)
{
	const struct kallsyms_line *end = reader->lines + reader->n_lines, *next;
	int r = 0;

	for (const struct kallsyms_line *line = reader->lines; r >= 0 && line < end; line = next) {
		struct symbol_claim claim = {.start = line->address};

		for (next = line; next < end && next->address == claim.start; next++)
			claim.name = next->name ?: claim.name;
		claim.size = next < end ? next->address - claim.start : UINT64_MAX;
		if (next == end || next->module != line->module)
			claim.size = MIN(claim.size, 2 * KERNEL_PAGE - claim.start % KERNEL_PAGE);
		if (claim.name)
			r = symbol_table_claim(reader->table, claim);
	}
	return r;
}

int symbols_from_kallsyms(FILE *file, struct kallsyms *kallsyms, struct symbol_table *table)
{
	struct kallsyms_reader reader = {.kallsyms = kallsyms, .table = table};
	_cleanup_free_ char *text = NULL;
	size_t room = 0;
	int r = 0;

	while (r >= 0 && getline(&text, &room, file) > 0)
		r = read_line(&reader, text);
	if (r >= 0 && !feof(file))
		r = -EIO;
	if (r >= 0 && reader.unsorted)
		qsort(reader.lines, reader.n_lines, sizeof(*reader.lines), compare_lines);
	if (r >= 0)
		r = reader.n_lines > 0 ? claim_functions(&reader) : -EACCES;
	free(reader.lines);
	return r;
}

bool kallsyms_has_module(const struct kallsyms *kallsyms, const struct symbol_table *table, const char *name,
                         uint64_t start)
{
	for (size_t i = 0; i < kallsyms->n_modules; i++)
		if (kallsyms->modules[i].first_function - start < KERNEL_PAGE &&
		    streq(table->strings + kallsyms->modules[i].name, name))
			return true;
	return false;
}
