/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the GNU build ID of an untrusted ELF file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/build-id.h"
#include "lib/reason.h"

enum elfid_status {
	ELFID_NOT_ELF,
	ELFID_NONE,
	ELFID_FOUND,
	ELFID_TOO_LONG, /* `id` has its start, which is what perf keeps */
};

struct byte_range {
	uint64_t offset;
	uint64_t size;
};

struct elfid {
	enum elfid_status status;
	bool within_reach; /* every kernel finds it once the first page is cached */
	struct build_id id;
	/* What the kernel reads besides the ELF header. Both are empty if no kernel finds the ID. */
	struct byte_range segment_table, notes;
};

/* A negative errno means "could not read"; -EFBIG is for headers beyond all reason. */
int elfid_read(int fd, struct elfid *ret);

/* Why the kernel would have left this file's ID out. */
enum reason elfid_reason(const struct elfid *id);
