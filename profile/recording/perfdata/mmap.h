/* SPDX-License-Identifier: GPL-2.0-only */
/* MMAP and MMAP2 records. */
#pragma once

#include "include/file-id.h"
#include "profile/recording/perfdata/perfdata.h"

enum mmap_kind {
	MMAP_OTHER, /* data, and special pages such as [vsyscall] */
	MMAP_FILE,
	MMAP_KERNEL,
	MMAP_MODULE,
	MMAP_VDSO,
	MMAP_ANONYMOUS, /* code in no file, for which perf reads /tmp/perf-PID.map */
	MMAP_KSYMBOL,   /* code of the kernel that KSYMBOL records name, such as BPF programs */
};

/* Whether a record of this kind should have a build ID. */
static inline bool mmap_kind_has_id(enum mmap_kind kind)
{
	return kind == MMAP_FILE || kind == MMAP_KERNEL || kind == MMAP_MODULE;
}

/*
 * A repair gives a record one of these paths where its own would lead perf to another file: the 64-bit vdso,
 * or another version of the file. Parsing gives the path as it was.
 */
#define LOW_VDSO_ALIAS "/[vdso32]"
#define GONE_ALIAS_PREFIX "/[gone]"
#define SAME_FILE_PREFIX "/."

struct mmap {
	enum mmap_kind kind;
	bool plain; /* an MMAP record, which has room neither for an ID nor for an inode */
	bool in_kernel;
	bool guest;
	bool synthesized;
	bool aliased;
	bool shared, writable;
	uint32_t pid;
	uint64_t start, length;
	uint64_t offset;  /* of `start` in the file */
	const char *path; /* points into the record */

	/* A record has the one or the others. */
	struct build_id id;
	struct file_id file;

	struct trailer trailer;
};

static inline bool record_is_mmap(const struct record *record)
{
	return record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
}

/* Returns 0, or -EBADMSG for a malformed record. That has been warned of, and the caller should skip it. */
int mmap_parse(struct perfdata *perfdata, const struct part *part, const struct record *record,
               struct mmap *ret);

/*
 * Reads a KSYMBOL record as a mapping whose path is the symbol's name. One that ends a symbol's life is
 * MMAP_OTHER. Returns false if it is malformed.
 */
bool mmap_parse_ksymbol(struct perfdata *perfdata, const struct record *record, struct mmap *ret);

/* Whether the path is a memfd's, or that of a temporary file through which a JIT maps its code twice. */
bool path_suggests_memory(const char *path, bool shared);

/* The name under /sys/module of "[name]" or "/path/name.ko.xz". Returns false for anything else. */
#define MODULE_NAME_SIZE 64
bool module_name(const char *path, char ret[static MODULE_NAME_SIZE]);

/* Whether perf goes by the start of the path, and takes a program there for a JIT's map or memory. */
bool perf_mistakes_path(const char *path);
