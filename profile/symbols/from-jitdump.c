/* SPDX-License-Identifier: GPL-2.0-only */
/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "lib/array.h"
#include "profile/symbols/elf-parts.h"
#include "profile/symbols/from-jit.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_FLAG_CPU_COUNTER 1

enum {
	JITDUMP_LOAD,
	JITDUMP_MOVE
};

/* Offsets in the file's header, and in a record. */
enum {
	DUMP_SIZE = 8,
	DUMP_FLAGS = 32,
	DUMP_END = 40,

	RECORD_SIZE = 4,
	RECORD_TIME = 8,
	RECORD_END = 16,

	LOAD_ADDRESS = 32,
	LOAD_SIZE = 40,
	LOAD_INDEX = 48,
	LOAD_NAME = 56,

	MOVE_ADDRESS = 40,
	MOVE_SIZE = 48,
	MOVE_INDEX = 56,
	MOVE_END = 64,
};

/* A move names its function by the index of its load. */
struct jitdump_mention {
	uint64_t index;
	uint32_t claim;
	bool is_move;
};

struct jitdump_reader {
	struct symbol_table *table;
	bool big_endian;
	struct jitdump_mention *mentions;
	size_t n_mentions, mentions_room;
	uint8_t bytes[LOAD_NAME + JIT_MAX_NAME];
};

static uint64_t field(const struct jitdump_reader *reader, size_t offset, size_t size)
{
	return elf_number(reader->bytes + offset, size, reader->big_endian);
}

/* `size` bytes of the record have been read. */
static int claim_code(struct jitdump_reader *reader, bool is_move, size_t size)
{
	struct symbol_table *table = reader->table;
	const char *name = (const char *)reader->bytes + LOAD_NAME;
	struct jitdump_mention mention = {
		.index = field(reader, is_move ? MOVE_INDEX : LOAD_INDEX, 8),
		.claim = (uint32_t)table->n_claims,
		.is_move = is_move,
	};
	int r = symbol_table_add_strings(table, name, is_move ? 0 : strnlen(name, size - LOAD_NAME));

	if (r < 0)
		return r;
	r = symbol_table_claim(table,
	                       (struct symbol_claim){
				       .start = field(reader, is_move ? MOVE_ADDRESS : LOAD_ADDRESS, 8),
				       .size = field(reader, is_move ? MOVE_SIZE : LOAD_SIZE, 8),
				       .time = field(reader, RECORD_TIME, 8),
				       .name = (uint32_t)r,
			       });
	if (r < 0 || table->n_claims == mention.claim)
		return r;
	if (!ARRAY_RESERVE(reader->mentions, reader->mentions_room, reader->n_mentions + 1))
		return -ENOMEM;
	reader->mentions[reader->n_mentions++] = mention;
	return 0;
}

/* Nothing says where the record after a damaged one begins, so that ends the file. */
static int read_records(struct jitdump_reader *reader, FILE *file)
{
	int r = 0;

	while (r >= 0 && fread(reader->bytes, RECORD_END, 1, file) == 1) {
		uint64_t type = field(reader, 0, 4), size = field(reader, RECORD_SIZE, 4);
		size_t wanted = MIN(size, sizeof(reader->bytes));

		if (size < RECORD_END ||
		    fread(reader->bytes + RECORD_END, 1, wanted - RECORD_END, file) != wanted - RECORD_END)
			break;
		if ((type == JITDUMP_LOAD && size > LOAD_NAME) || (type == JITDUMP_MOVE && size >= MOVE_END))
			r = claim_code(reader, type == JITDUMP_MOVE, wanted);
		if (size > wanted && fseeko(file, (off_t)(size - wanted), SEEK_CUR) < 0)
			break;
	}
	return r >= 0 && ferror(file) ? -EIO : r;
}

static int compare_mentions(const void *left, const void *right)
{
	const struct jitdump_mention *a = left, *b = right;

	return COMPARE(a->index, b->index) ?: COMPARE(a->claim, b->claim);
}

/* A move of unknown code keeps its empty name, and so still hides what was at its address. */
static void name_moves(struct jitdump_reader *reader)
{
	struct symbol_claim *claims = reader->table->claims;
	struct jitdump_mention *mentions = reader->mentions;

	if (reader->n_mentions > 0)
		qsort(mentions, reader->n_mentions, sizeof(*mentions), compare_mentions);
	for (size_t i = 1; i < reader->n_mentions; i++)
		if (mentions[i].is_move && mentions[i].index == mentions[i - 1].index)
			claims[mentions[i].claim].name = claims[mentions[i - 1].claim].name;
}

int symbols_from_jitdump(FILE *file, struct symbol_table *table)
{
	_cleanup_free_ struct jitdump_reader *reader = calloc(1, sizeof(*reader));
	enum jitdump_clock clock;
	int r;

	if (!reader)
		return -ENOMEM;
	if (fread(reader->bytes, DUMP_END, 1, file) != 1)
		return -EBADMSG;
	reader->table = table;
	reader->big_endian = field(reader, 0, 4) != JITDUMP_MAGIC;
	if (field(reader, 0, 4) != JITDUMP_MAGIC || field(reader, DUMP_SIZE, 4) < DUMP_END ||
	    fseeko(file, (off_t)field(reader, DUMP_SIZE, 4), SEEK_SET) < 0)
		return -EBADMSG;
	clock = field(reader, DUMP_FLAGS, 8) & JITDUMP_FLAG_CPU_COUNTER ? JITDUMP_CPU_COUNTER
	                                                                : JITDUMP_MONOTONIC;

	r = read_records(reader, file);
	name_moves(reader);
	free(reader->mentions);
	return r < 0 ? r : (int)clock;
}
