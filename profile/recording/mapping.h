/* SPDX-License-Identifier: GPL-2.0-only */
/* A file as a recording knows it, and the ID that the repair has found for it. */
#pragma once

#include "lib/reason.h"
#include "profile/recording/perfdata/mmap.h"

/* Where a repair got an ID, in the order in which they are asked. resolve.c has the table. */
enum origin {
	ORIGIN_NONE,
	ORIGIN_LEDGER,
	ORIGIN_DAEMON,
	ORIGIN_CAPTURED,
	ORIGIN_MAP_FILES,
	ORIGIN_FILE,
	ORIGIN_VAULT,
	ORIGIN_STORED,
	ORIGIN_TABLE,
	ORIGIN_SYMFS,
	ORIGIN_PATH,
	ORIGIN_COUNT,
};

/* What perf would read at the path of a file that has no ID. */
enum path_state {
	PATH_MAY_FIT,
	PATH_EMPTY,
	PATH_TOUCHED, /* the file's ctime has moved since it was mapped, which a write may have done */
	PATH_CHANGED, /* another file, or one that has been written since */
};

/* The paths of the records that a repair lays over a JIT's memory begin with this. */
#define JIT_PATH_PREFIX "/[jit]/"

struct hits {
	uint64_t samples;
	bool needed; /* it has a sample, or may be on the call chain of one */
};

/*
 * One run of one program that has code in no file. Times are on the recording's clock, and 0 stands for one
 * that the recording does not have.
 */
struct jit {
	uint64_t forked;
	uint64_t began, ended;  /* with the fork or an exec, and with the exit or the next exec */
	uint64_t superseded;    /* when the next JIT with this pid began, and took over the name of the map */
	struct mapping *parent; /* whose code it inherited, or NULL */
	bool perf_blind;        /* some of its code is in memory for which perf reads no map */
	bool has_heirs;
};

/* The records that agree in all of the first group of members; synthesized ones also in their pid. */
struct mapping {
	const char *path;
	struct file_id file;
	enum mmap_kind kind;
	bool plain;
	bool guest;
	bool had_id;      /* the records came with `id` */
	bool synthesized; /* perf wrote them for a process that was running already */
	bool low_vdso;    /* below 4 GiB, so that of a 32-bit program */

	/* Of the first record. */
	uint32_t pid;
	uint64_t start, length;
	uint64_t offset; /* for the kernel, the address of the symbol whose name ends `path` */
	bool shared;     /* MAP_SHARED, which no loader uses for code */
	bool aliased;

	uint64_t records;
	uint64_t first_time; /* on the recording's clock; 0 if records carry no time */
	uint64_t last_time;
	struct hits hits;

	/*
	 * MMAP_ANONYMOUS is of two sorts. Records have those without `jit`, which only say that the memory is
	 * in no file. Frames have those with it, which stand for all such code of the process `pid`.
	 */
	struct jit *jit;
	bool over_jit;         /* its path has JIT_PATH_PREFIX */
	bool looked_like_file; /* see jits_find() */

	/* The answer. */
	enum origin origin;
	struct build_id id;
	enum reason reason;
	bool blocked;
	enum path_state path_state;

	/* What keeping the names has decided for the records. */
	struct build_id new_id; /* takes the place of `id`, which may be part of the key */
	bool wants_alias;       /* see mmap.h */
	bool dropped;

	bool in_query;

	struct needed_file *needed; /* set by inventory_make(); NULL if no sample needs it */

	/* See scan_split(). */
	struct mapping *later;
	uint64_t from_time;

	/* See scan_split_by(). */
	const struct record_sorter *sorter;
	uint64_t variant;
};

static inline void mapping_set_id(struct mapping *mapping, enum origin origin, const struct build_id *id)
{
	mapping->id = *id;
	mapping->origin = origin;
	mapping->reason = REASON_NONE;
}

/* Refuses for good: no later origin is asked. */
static inline void mapping_block(struct mapping *mapping, enum reason reason)
{
	mapping_set_id(mapping, ORIGIN_NONE, &(struct build_id){});
	mapping->reason = reason;
	mapping->blocked = true;
}

/* Whether the records name a file of this host by its device and inode. */
static inline bool mapping_has_identity(const struct mapping *mapping)
{
	return mapping->kind == MMAP_FILE && !mapping->plain && !mapping->guest && !mapping->had_id;
}

/* Whether a frame in it is in a JIT's code, be that under a symbol file or not. */
static inline bool mapping_is_of_jit(const struct mapping *mapping)
{
	return mapping->kind == MMAP_ANONYMOUS || mapping->over_jit;
}

/* The ID that the records are written with. */
static inline const struct build_id *mapping_final_id(const struct mapping *mapping)
{
	return mapping->new_id.size > 0 ? &mapping->new_id : &mapping->id;
}

/* Whether the records get an ID, and need an alias for perf to look at that. */
static inline bool mapping_hides_id_from_perf(const struct mapping *mapping)
{
	return mapping->kind == MMAP_FILE && mapping_final_id(mapping)->size > 0 &&
	       perf_mistakes_path(mapping->path);
}

/* Whether the records are written with an alias. A file that was lost gets its path back with its ID. */
static inline bool mapping_final_alias(const struct mapping *mapping)
{
	bool is_found = mapping_has_identity(mapping) && mapping_final_id(mapping)->size > 0;

	return mapping->wants_alias || (mapping->aliased && !is_found);
}

/* Whether --trust-path may well give the records the ID of another file. */
static inline bool mapping_path_misleads(const struct mapping *mapping)
{
	return mapping->id.size == 0 &&
	       (mapping->path_state == PATH_CHANGED || mapping->path_state == PATH_TOUCHED ||
	        mapping->reason == REASON_REPLACED);
}

/* A JIT may load code from a file that is not ELF. Its records still count as lacking an ID. */
static inline bool mapping_is_loaded_image(const struct mapping *mapping)
{
	return mapping->looked_like_file && mapping->reason == REASON_NOT_ELF && !mapping->shared &&
	       !path_suggests_memory(mapping->path, false);
}

static inline bool mapping_is_open(const struct mapping *mapping)
{
	return mapping->records > 0 && mapping->id.size == 0 && !mapping->blocked;
}
