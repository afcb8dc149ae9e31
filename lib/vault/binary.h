/* SPDX-License-Identifier: GPL-2.0-only */
/* What the vault knows of a binary, and the JSON form of that in io.buildid.Vault. */
#pragma once

#include "include/file-id.h"
#include "lib/build-id.h"
#include "lib/content-hash.h"
#include "lib/json.h"
#include "lib/reason.h"

#define VAULT_INTERFACE "io.buildid.Vault"
#define VAULT_MAX_EVENTS 64
#define VAULT_OWNER_UNKNOWN UINT32_MAX

/* Whether a binary's ID may be written into a recording. */
enum proof {
	PROOF_ABSENT, /* the recorder did not see it in this way */
	PROOF_LACKING,
	PROOF_GIVEN,
};

/* The numbers are stored. */
enum vault_kind {
	VAULT_KIND_BINARY,
	VAULT_KIND_DEBUG, /* a separate debug file. It has the `id` and the `file` of its binary. */
	VAULT_KIND_JIT_MAP,
	VAULT_KIND_JITDUMP,
	VAULT_KIND_COUNT,
};

/* One version of one file, as the recorders of one user saw it. */
struct vault_binary {
	char *path; /* as in the record */
	struct file_id file;
	int64_t ctime_ns;
	uint64_t size;
	struct build_id id;
	uint32_t uid;       /* of the recorder */
	uint32_t owner;     /* of the file */
	bool sole;          /* its device and inode stand for one file at a time */
	bool public;        /* it is root's, and every user may read it */
	uint64_t last_seen; /* seconds since 1970 */
	enum reason reason; /* REASON_NONE if the caller can have the copy that `hash` names */
	struct content_hash hash;

	/* These concern one recorder. */
	bool complete;      /* no version of the file that it saw can be missing */
	enum proof mapped;  /* the kernel wrote a record of it */
	enum proof running; /* it was running, and had not changed since the recorder began */
	uint32_t pid;       /* the first process that was seen to map it */
	uint64_t address;
	bool proven_first; /* the ID holds for that mapping, whatever else the vault has missed */
	uint64_t first_ns; /* when that was, on CLOCK_MONOTONIC, or 0 */

	enum vault_kind kind;
	uint64_t process_start_ns; /* with `pid`, whose JIT map or jitdump it is; on CLOCK_BOOTTIME */
};

static inline bool vault_kind_is_jit(enum vault_kind kind)
{
	return kind == VAULT_KIND_JIT_MAP || kind == VAULT_KIND_JITDUMP;
}

const char *vault_kind_name(enum vault_kind kind);

/* Returns 0 or -EINVAL. */
int vault_kind_parse(const char *name, enum vault_kind *ret);

json_object *vault_binary_to_json(const struct vault_binary *binary);

/* Returns 0, -EBADMSG or -ENOMEM. The caller frees `path`. */
int vault_binary_from_json(json_object *object, struct vault_binary *ret);
