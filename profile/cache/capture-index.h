/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The file in which one run of `record` notes what it has captured: CACHE/[captured]/runs/RUN/index. It is an
 * array of entries that are changed in place. All times are on the recording's clock.
 * docs/internals/capture.md has the reasoning. Errors are returned silently.
 */
#pragma once

#include "lib/id128.h"

#include "include/file-id.h"
#include "lib/content-hash.h"
#include "lib/fileid/elfid.h"
#include "profile/cache/cache.h"

#define CACHE_CAPTURED "[captured]"
#define CACHE_RUNS CACHE_CAPTURED "/runs"
#define INDEX_FORMAT 1
#define INDEX_FOREVER UINT64_MAX

enum jit_format {
	JIT_FORMAT_MAP,
	JIT_FORMAT_DUMP,
	JIT_FORMAT_COUNT,
};

enum index_kind {
	INDEX_FREE,
	INDEX_HEADER,      /* the first entry */
	INDEX_VERSION,     /* one content that was seen at `path` */
	INDEX_SPAN,        /* each time that the file was mapped in this span, it was this version */
	INDEX_MAPPED,      /* a process had this version mapped, maybe since before the recording */
	INDEX_JIT,         /* a process whose map or jitdump was copied */
	INDEX_UNREACHABLE, /* the mount of `path` has hung */
};

struct index_entry {
	uint32_t kind, pid;
	uint64_t from, until;
	uint64_t path;   /* see index_path_key() */
	uint64_t serial; /* of the version or the JIT; 0 for a version that is not known */
	union {
		struct {
			uint32_t format;
			int32_t clock; /* -1 for perf's own */
			struct id128 boot;
			uint64_t
				event; /* one of perf's event IDs, by which a recording finds its run; or 0 */
			uint8_t lossy; /* some mappings were not seen */
		} header;
		struct {
			uint8_t status, has_copy, has_debug_copy;
			struct build_id id;
			struct content_hash hash, debug_hash;
		} version;
		struct {
			struct file_id file;
			uint64_t start, end; /* of INDEX_MAPPED */
			uint8_t proven; /* otherwise the version only goes for records that have its ID */
		} sighting;
		struct {
			uint64_t start_ticks;
			int32_t errors[JIT_FORMAT_COUNT];
		} jit;
	};
};

/* Is the same with and without the " (deleted)" that the kernel appends. */
uint64_t index_path_key(const char *path);

/* Where a run has its index and its copies of JIT files. */
struct capture_run {
	struct id128 id;
	int directory; /* -1 if the index is only in memory */
	int index;
};

#define CAPTURE_RUN_INIT \
	{ \
		.directory = -1, .index = -1 \
	}

/* Gives the run a new ID. With no cache, or one that cannot be written, the index is in memory. */
int capture_run_create(struct cache *cache, struct capture_run *run);
/* Opens the first run whose header is accepted, or gives -ENOENT. */
int capture_run_find(struct cache *cache, bool (*accept)(const struct index_entry *header, void *userdata),
                     void *userdata, struct capture_run *run);
/* For the run's own `record`. With `keep`, the directory stays for a later repair. */
void capture_run_end(struct cache *cache, struct capture_run *run, bool keep);
void capture_run_close(struct capture_run *run);

/* Waits until the writer has made the index consistent. The caller frees the entries. */
int index_read(int fd, struct index_entry **ret, size_t *ret_count);

/* For one thread. Zero it, and set `fd`. */
struct index_writer {
	int fd;
	bool locked;
	uint32_t last_slot;
	uint32_t *free_slots;
	size_t n_free, free_room;
	struct retired_slot *retired;
	size_t n_retired, retired_room;
};

void index_put_header(struct index_writer *writer, const struct index_entry *header);

/* A `*slot` of 0 stands for an entry that is not in the file. One that cannot be written is left out. */
void index_put(struct index_writer *writer, uint32_t *slot, const struct index_entry *entry);
void index_drop(struct index_writer *writer, uint32_t *slot);

/* Leaves the entry as it is, until index_release() is given a time after `until`. Sets `*slot` to 0. */
void index_retire(struct index_writer *writer, uint32_t *slot, uint64_t until);
void index_release(struct index_writer *writer, uint64_t time);

/* Readers wait from the first change, or from index_lock(), until index_unlock(). */
void index_lock(struct index_writer *writer);
void index_unlock(struct index_writer *writer);
