/* SPDX-License-Identifier: GPL-2.0-only */
#include <sched.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "tests/unit/scratch.h"
#include "worker/read/handle.h"

static void a_mount_point_may_have_any_name(void **state)
{
	static const char *const names[] = {"plain", "with space", "tab\tnew\nline\\040"};

	if ((unshare(CLONE_NEWNS) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		skip();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct stat mounted, opened = {};
		struct file_version version;
		int fd;

		assert_int_equal(mkdir(names[i], 0700) | mount("none", names[i], "tmpfs", 0, NULL), 0);
		assert_int_equal(stat(names[i], &mounted), 0);
		version = (struct file_version){
			.backing = file_id_make(major(mounted.st_dev), minor(mounted.st_dev), 1, 0)};
		fd = open_backing_mount(&version);
		if (fd >= 0)
			assert_int_equal(fstat(fd, &opened) | close(fd), 0);
		assert_int_equal(umount(names[i]), 0);
		assert_int_equal(opened.st_dev, mounted.st_dev);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {scratch_test(a_mount_point_may_have_any_name)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
