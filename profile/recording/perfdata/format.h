/* SPDX-License-Identifier: GPL-2.0-only */
/* The numbers of the perf.data format. Nothing in a recording is sure to be aligned or in our byte order. */
#pragma once

#include <endian.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The kernel's, and newer than some of the headers that we build with. */
#define RECORD_CALLCHAIN_DEFERRED 22

/* The record types that perf adds to the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_CPU_MAP = 74,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
};

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_AUXTRACE = 18,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_COMPRESSED = 27,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_COUNT = 256,
};

/* Offsets in the header of the file format. */
enum {
	HEADER_SIZE_FIELD = 8,
	HEADER_ATTR_SIZE = 16,
	HEADER_ATTRS = 24,
	HEADER_DATA = 40,
	HEADER_EVENT_TYPES = 56,
	HEADER_FEATURES = 72,
	HEADER_END = 104,
};

/* Offsets in COMM and FORK records. An EXIT is laid out as a FORK. */
enum {
	TASK_PID = 8,
	COMM_TID = 12,
	COMM_NAME = 16,
	FORK_PARENT_PID = 12,
	FORK_TID = 16,
	FORK_PARENT_TID = 20,
	FORK_END = 24,
};

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", written as a number */
#define OLD_MAGIC "PERFFILE"
#define PIPE_HEADER_SIZE 16
#define SECTION_SIZE 16
#define RECORD_HEADER_SIZE 8
#define FEATURE_RECORD_SIZE 16
#define RECORD_MAX 65535
#define MISC_BUILD_ID_SIZE (1 << 15)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* the rest of the call chain is in a later record */

#define ALIGN8(size) (((size) + 7) & ~(__typeof__(size))7)

enum byte_order {
	ORDER_LITTLE,
	ORDER_BIG,
};

struct section {
	uint64_t offset;
	uint64_t size;
};

#define DEFINE_ACCESS(bits) \
	static inline uint##bits##_t load##bits(enum byte_order order, const uint8_t *from) \
	{ \
		uint##bits##_t value; \
		memcpy(&value, from, sizeof(value)); \
		return order == ORDER_BIG ? be##bits##toh(value) : le##bits##toh(value); \
	} \
	static inline void store##bits(enum byte_order order, uint8_t *to, uint##bits##_t value) \
	{ \
		value = order == ORDER_BIG ? htobe##bits(value) : htole##bits(value); \
		memcpy(to, &value, sizeof(value)); \
	}

DEFINE_ACCESS(16)
DEFINE_ACCESS(32)
DEFINE_ACCESS(64)

static inline struct section load_section(enum byte_order order, const uint8_t *from)
{
	return (struct section){load64(order, from), load64(order, from + 8)};
}

static inline void store_section(enum byte_order order, uint8_t *to, struct section section)
{
	store64(order, to, section.offset);
	store64(order, to + 8, section.size);
}

static inline void store_record_header(enum byte_order order, uint8_t *to, uint32_t type, uint16_t misc,
                                       size_t size)
{
	store32(order, to, type);
	store16(order, to + 4, misc);
	store16(order, to + 6, (uint16_t)size);
}

struct record {
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	const uint8_t *bytes; /* header included; valid until the next record is read */
	uint64_t offset;      /* in the file; of its chunk if it was compressed */
	uint64_t payload;     /* bytes that follow it in the file and belong to it */
	uint32_t packed_in;   /* the type of its chunk if it was compressed, else 0 */
	bool early;           /* nothing so far has come from the kernel for sure */
};
