/* SPDX-License-Identifier: GPL-2.0-only */
/* What the store is told of a file. */
#pragma once

#include "lib/vault/binary.h"

#define STORE_ANY_PAYER INT64_C(-1)

struct recorder_id {
	uint64_t key; /* unique within a boot */
	uint32_t uid;
};

/* Names one content of one inode, by whichever mount it is reached. It has no padding. */
struct version_key {
	struct file_version version;
	uint64_t size;
	int64_t mtime_ns;
	uint64_t filesystem_magic;
};

/* A recorder has seen a file. */
struct store_entry {
	uint64_t recorder;
	struct version_key key;
	struct vault_binary binary;
	uint32_t payer;     /* the user whose share its copy and its rows count against */
	bool readable;      /* the recorder's user could read the file */
	uint64_t doubt;     /* unless it is 0, `key` may not name the content; it then keeps the rows apart */
	uint64_t seen_usec; /* on the wall clock. It is only shown. */
};

static inline struct recorder_id store_entry_recorder(const struct store_entry *entry)
{
	return (struct recorder_id){.key = entry->recorder, .uid = entry->binary.uid};
}
