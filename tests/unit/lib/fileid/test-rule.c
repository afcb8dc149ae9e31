/* SPDX-License-Identifier: GPL-2.0-only */
#include <linux/magic.h>

#include "lib/fileid/proc.h"
#include "lib/fileid/rule.h"
#include "tests/unit/unit.h"

/* clang-format off */

/* The file was last written at 9 and changed at 10. The process began at 50 and the recording at 100. */
#define ID {5, 1 << 24, 7}
#define HOOK .from_hook = true, .version = {ID, {6, 2 << 24, 8}, 10}, .mtime_ns = 9
#define RECORD .version.id = ID, .start_ns = 100
#define PROCESS RECORD, .same_process = true, .opened_ns = 50
#define TIMES(ctime, mtime, n_links) .ctime_ns = (ctime), .mtime_ns = (mtime), .links = (n_links)
#define ON(magic) .id = ID, .has_generation = true, .filesystem_magic = (magic)
#define EXT4 ON(EXT4_SUPER_MAGIC)
#define BTRFS ON(BTRFS_SUPER_MAGIC)
#define OVERLAY .id = ID, .filesystem_magic = OVERLAYFS_SUPER_MAGIC
#define OLD TIMES(10, 9, 1)

/* Linux 6.8 to 6.12.54: the record has the layer's inode, and everything else the overlay's. */
#define LAYER_HOOK .from_hook = true, .version = {ID, ID, 10}, .mtime_ns = 9
#define ABOVE(inode) .id = {inode, 40}, .filesystem_magic = OVERLAYFS_SUPER_MAGIC, .stat_inode = (inode)

static const struct {
	const char *name;
	struct evidence mapped;
	struct file_state file;
	enum route route;
	enum reason expected;
} cases[] = {
	{"as the hook saw it", {HOOK}, {EXT4, OLD}, ROUTE_NAME},
	{"as the hook saw it, on NFS", {HOOK}, {ON(NFS_SUPER_MAGIC), OLD}, ROUTE_NAME},
	{"the layer under an overlay", {HOOK}, {.id = {6, 2 << 24, 8}, OLD}, ROUTE_NAME},
	{"a reused inode", {HOOK}, {{5, 1 << 24, 8}, true, OLD}, ROUTE_NAME, REASON_REPLACED},
	{"another size", {HOOK}, {EXT4, OLD, .size = 1}, ROUTE_NAME, REASON_CHANGED},
	{"a new ctime while mapped", {HOOK}, {EXT4, TIMES(11, 9, 1)}, ROUTE_MAPPING, REASON_CHANGED},
	{"unlinked, with the old mtime", {HOOK}, {EXT4, TIMES(11, 9, 0)}, ROUTE_MAPPING, REASON_CHANGED},
	{"a new ctime while run", {HOOK, .same_exec = true}, {EXT4, TIMES(11, 9, 0)}, ROUTE_EXECUTABLE},
	{"a new ctime, and run anew", {HOOK}, {EXT4, TIMES(11, 9, 1)}, ROUTE_EXECUTABLE, REASON_CHANGED},
	{"a new ctime while run from NFS", {HOOK, .same_exec = true}, {ON(NFS_SUPER_MAGIC), TIMES(11, 9, 1)},
	 ROUTE_EXECUTABLE, REASON_CHANGED},
	{"a new mtime while run", {HOOK, .same_exec = true}, {EXT4, TIMES(11, 10, 0)}, ROUTE_EXECUTABLE,
	 REASON_CHANGED},

	{"the overlay above the inode", {LAYER_HOOK}, {ABOVE(5), OLD}, ROUTE_NAME},
	{"the same with xino", {LAYER_HOOK}, {ABOVE(5 | 1ULL << 62), OLD}, ROUTE_NAME},
	{"copied up before it was mapped", {LAYER_HOOK, .same_path = true}, {ABOVE(77), OLD}, ROUTE_MAPPING},
	{"above another inode", {LAYER_HOOK}, {ABOVE(77), OLD}, ROUTE_MAPPING, REASON_REPLACED},
	{"above another version", {LAYER_HOOK}, {ABOVE(5), TIMES(11, 9, 1)}, ROUTE_NAME, REASON_CHANGED},
	{"another overlay than the record's", {HOOK}, {ABOVE(5), OLD}, ROUTE_NAME, REASON_REPLACED},
	{"above the inode, in a process", {PROCESS}, {ABOVE(5), OLD}, ROUTE_MAPPING},
	{"above the inode, by name", {RECORD, .same_mount = true}, {ABOVE(5), OLD}, ROUTE_NAME,
	 REASON_NO_GENERATION},

	{"older than the recording", {RECORD, .same_mount = true}, {EXT4, OLD}, ROUTE_NAME},
	{"in memory", {RECORD}, {ON(TMPFS_MAGIC), OLD}, ROUTE_NAME},
	{"no inode in the record", {.start_ns = 100}, {EXT4, OLD}, ROUTE_NAME, REASON_NO_IDENTITY},
	{"another inode", {RECORD}, {.id = {6, 1 << 24, 7}}, ROUTE_NAME, REASON_REPLACED},
	{"no start", {.version.id = ID}, {EXT4, OLD}, ROUTE_NAME, REASON_START_UNKNOWN},
	{"changed at the start", {RECORD}, {EXT4, TIMES(100, 9, 1)}, ROUTE_NAME, REASON_CHANGED},
	{"linked since", {RECORD}, {EXT4, TIMES(100, 9, 2)}, ROUTE_NAME, REASON_LINKED},
	{"on a disk that came later", {RECORD}, {EXT4, OLD}, ROUTE_NAME, REASON_MAY_BE_CLONE},
	{"on an image that stayed mounted", {RECORD}, {EXT4, OLD}, ROUTE_VIEW},
	{"on some overlay", {RECORD}, {OVERLAY, OLD}, ROUTE_NAME, REASON_NO_GENERATION},
	{"on our container's root", {RECORD, .same_mount = true}, {OVERLAY, OLD}, ROUTE_NAME},
	{"on btrfs", {RECORD, .same_mount = true, .steady_path = true}, {BTRFS, OLD}, ROUTE_NAME,
	 REASON_MAY_BE_CLONE},
	{"on btrfs, as the process saw it", {RECORD, .steady_path = true}, {BTRFS, OLD}, ROUTE_VIEW},
	{"on a switched subvolume", {RECORD}, {BTRFS, OLD}, ROUTE_VIEW, REASON_MAY_BE_CLONE},
	{"on NFS", {RECORD, .same_mount = true}, {ON(NFS_SUPER_MAGIC), OLD}, ROUTE_VIEW,
	 REASON_UNLISTED_FILESYSTEM},

	{"in a process that is older", {PROCESS}, {EXT4, OLD}, ROUTE_MAPPING},
	{"in a process that is newer", {RECORD}, {EXT4, OLD}, ROUTE_MAPPING, REASON_REPLACED},
	{"upgraded before the recording", {PROCESS}, {EXT4, TIMES(60, 9, 0)}, ROUTE_MAPPING},
	{"the same on btrfs", {PROCESS}, {BTRFS, TIMES(60, 9, 0)}, ROUTE_MAPPING},
	{"the same in a container", {PROCESS}, {OVERLAY, TIMES(60, 9, 0), .birth_ns = 9}, ROUTE_MAPPING},
	{"unlinked during the recording", {PROCESS}, {EXT4, TIMES(110, 9, 0)}, ROUTE_MAPPING, REASON_CHANGED},
	{"written under the process", {PROCESS}, {EXT4, TIMES(110, 9, 1)}, ROUTE_MAPPING, REASON_CHANGED},
	{"a container's library", {PROCESS}, {OVERLAY, OLD}, ROUTE_MAPPING},
	{"copied up under the process", {PROCESS}, {OVERLAY, TIMES(60, 9, 1)}, ROUTE_MAPPING, REASON_CHANGED},
	{"copied up and unlinked", {PROCESS}, {OVERLAY, TIMES(60, 9, 0), .birth_ns = 55}, ROUTE_MAPPING,
	 REASON_CHANGED},
	{"a library on btrfs", {PROCESS, .same_path = true, .steady_path = true}, {BTRFS, OLD}, ROUTE_MAPPING},
	{"perhaps loaded again from a snapshot", {PROCESS, .same_path = true}, {BTRFS, OLD}, ROUTE_MAPPING,
	 REASON_MAY_BE_CLONE},
	{"run and deleted", {.version.id = ID, .same_exec = true}, {EXT4, TIMES(110, 9, 0)}, ROUTE_EXECUTABLE},
	{"perhaps written between two execs", {PROCESS}, {EXT4, TIMES(110, 9, 1)}, ROUTE_EXECUTABLE,
	 REASON_CHANGED},
	{"run from NFS", {PROCESS, .same_exec = true}, {ON(NFS_SUPER_MAGIC), OLD}, ROUTE_EXECUTABLE,
	 REASON_UNLISTED_FILESYSTEM},
};
/* clang-format on */

static void judges_each_case(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		enum reason reason = rule_judge(&cases[i].mapped, &cases[i].file, cases[i].route);

		if (reason != cases[i].expected)
			fail_msg("%s: %s", cases[i].name, reason_name(reason) ?: "accepted");
	}
}

static void knows_the_kernels_that_let_a_running_program_be_written(void **state)
{
	assert_true(release_protects_programs("6.1.0-30-amd64"));
	assert_true(release_protects_programs("6.8.0-51-generic"));
	assert_false(release_protects_programs("6.11.0-9-generic"));
	assert_false(release_protects_programs("6.12.1"));
	assert_true(release_protects_programs("6.12.12+bpo-amd64"));
	assert_true(release_protects_programs("7.3.4"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(judges_each_case),
		cmocka_unit_test(knows_the_kernels_that_let_a_running_program_be_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
