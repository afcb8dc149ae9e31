/* SPDX-License-Identifier: GPL-2.0-only */
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "lib/ring.h"
#include "tests/unit/unit.h"

/* Offsets from the description of PERF_RECORD_MMAP2 in linux/perf_event.h. */
static char *put_mmap2(char *at, uint16_t misc, uint8_t id_size, uint32_t protection, const char *path)
{
	struct perf_event_header header = {PERF_RECORD_MMAP2, misc, 80};

	memcpy(at, &header, sizeof(header));
	memcpy(at + 40, &id_size, sizeof(id_size));
	memcpy(at + 64, &protection, sizeof(protection));
	memcpy(at + 72, path, strlen(path) + 1);
	return at + header.size;
}

static void test_ring_counts_executable_files_only(void **state)
{
	char records[512] = {}, *end = records;
	struct ring_counts counts = {};

	end = put_mmap2(end, PERF_RECORD_MISC_MMAP_BUILD_ID, 20, PROT_EXEC, "/warm");
	end = put_mmap2(end, 0, 8, PROT_EXEC, "/cold"); /* 8 is the device here */
	end = put_mmap2(end, 0, 0, PROT_EXEC, "//anon");
	end = put_mmap2(end, 0, 0, PROT_EXEC, "[vdso]");
	end = put_mmap2(end, 0, 0, PROT_READ, "/data");
	assert_int_equal(ring_count_records(records, end - records, &counts), 0);
	assert_int_equal(counts.mmaps, 2);
	assert_int_equal(counts.missing, 1);
	assert_int_equal(ring_count_records(records, end - records - 1, &counts), -EBADMSG);
	assert_int_equal(ring_count_records(records, sizeof(records), &counts), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_ring_counts_executable_files_only)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
