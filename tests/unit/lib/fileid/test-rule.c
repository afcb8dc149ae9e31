/* SPDX-License-Identifier: GPL-2.0-only */
#include <linux/magic.h>

#include "lib/fileid/rule.h"
#include "tests/unit/unit.h"

/* The file was last written at 9 and changed at 10. The process began at 50 and the recording at 100. */
#define ID \
	{ \
		5, 1 << 24, 7 \
	}
#define HOOK \
	{ \
		.from_hook = true, .version = {ID, {6, 2 << 24, 8}, 10}, .mtime_ns = 9 \
	}
#define RECORDING \
	{ \
		.version.id = ID, .start_ns = 100, .process_start_ns = 50 \
	}
#define FILE_AT(ctime, mtime, n_links) .id = ID, .ctime_ns = (ctime), .mtime_ns = (mtime), .links = (n_links)

static const struct {
	const char *name;
	struct evidence mapped;
	struct file_state file;
	enum route route;
	enum reason expected;
} cases[] = {
	{"as the hook saw it", HOOK, {FILE_AT(10, 9, 1)}, ROUTE_NAME},
	{"the layer under an overlay",
         HOOK,
         {.id = {6, 2 << 24, 8}, .ctime_ns = 10, .mtime_ns = 9},
         ROUTE_NAME},
	{"a reused inode",
         HOOK,
         {{5, 1 << 24, 8}, true, .ctime_ns = 10, .mtime_ns = 9},
         ROUTE_NAME,
         REASON_REPLACED},
	{"another size", HOOK, {FILE_AT(10, 9, 1), .size = 1}, ROUTE_NAME, REASON_CHANGED},
	{"a new ctime while mapped", HOOK, {FILE_AT(11, 9, 1)}, ROUTE_MAPPING, REASON_CHANGED},
	{"a new ctime while run", HOOK, {FILE_AT(11, 9, 1)}, ROUTE_EXECUTABLE},
	{"unlinked, by name", HOOK, {FILE_AT(11, 9, 0)}, ROUTE_NAME, REASON_CHANGED},
	{"unlinked while mapped", HOOK, {FILE_AT(11, 9, 0)}, ROUTE_MAPPING},
	{"a new mtime while run", HOOK, {FILE_AT(11, 10, 0)}, ROUTE_EXECUTABLE, REASON_CHANGED},

	{"older than the recording", RECORDING, {FILE_AT(10, 9, 1)}, ROUTE_NAME},
	{"no inode in the record", {.start_ns = 100}, {FILE_AT(10, 9, 1)}, ROUTE_NAME, REASON_NO_IDENTITY},
	{"another inode", RECORDING, {.id = {6, 1 << 24, 7}}, ROUTE_NAME, REASON_REPLACED},
	{"no start", {.version.id = ID}, {FILE_AT(10, 9, 1)}, ROUTE_NAME, REASON_START_UNKNOWN},
	{"changed at the start", RECORDING, {FILE_AT(100, 9, 1)}, ROUTE_NAME, REASON_CHANGED},
	{"linked since", RECORDING, {FILE_AT(100, 9, 2)}, ROUTE_NAME, REASON_LINKED},
	{"on an image",
         RECORDING,
         {FILE_AT(10, 9, 1), .filesystem_magic = SQUASHFS_MAGIC},
         ROUTE_NAME,
         REASON_NO_GENERATION},

	{"in a process that is older", RECORDING, {FILE_AT(10, 9, 1)}, ROUTE_MAPPING},
	{"written under the process", RECORDING, {FILE_AT(110, 9, 1)}, ROUTE_MAPPING, REASON_CHANGED},
	{"copied up under the process",
         RECORDING,
         {FILE_AT(60, 60, 1), .filesystem_magic = OVERLAYFS_SUPER_MAGIC},
         ROUTE_MAPPING,
         REASON_CHANGED},
	{"in a process that is newer",
         {.version.id = ID, .start_ns = 100, .process_start_ns = 150},
         {FILE_AT(10, 9, 1)},
         ROUTE_MAPPING,
         REASON_REPLACED},
	{"run at a random address",
         {.version.id = ID, .random_address = true},
         {FILE_AT(110, 9, 0)},
         ROUTE_EXECUTABLE},
};

static void judges_each_case(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		enum reason reason = rule_judge(&cases[i].mapped, &cases[i].file, cases[i].route);

		if (reason != cases[i].expected)
			fail_msg("%s: %s", cases[i].name, reason_name(reason) ?: "accepted");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(judges_each_case)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
