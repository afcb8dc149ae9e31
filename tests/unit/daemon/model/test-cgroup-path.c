/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/model/cgroup-path.h"
#include "lib/macro.h"
#include "tests/unit/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void test_path_from_names(void **state)
{
	struct cgroup_names names = {.size = 8, .whole = true, .names = "c\0bb\0aa"};
	_cleanup_free_ char *whole = cgroup_path_from_names(&names), *cut = NULL, *root = NULL;

	names.whole = false;
	cut = cgroup_path_from_names(&names);
	root = cgroup_path_from_names(&(struct cgroup_names){.whole = true});
	assert_string_equal(whole, "/aa/bb/c");
	assert_string_equal(cut, ".../aa/bb/c");
	assert_string_equal(root, "/");
	assert_null(cgroup_path_from_names(&(struct cgroup_names){}));
}

static void test_unit_and_container(void **state)
{
	char unit[CGROUP_NAME_SIZE], container[CONTAINER_ID_LENGTH + 1];

	assert_string_equal(cgroup_unit("/user.slice/user@1.service/app.slice/a.scope/x", unit), "a.scope");
	assert_null(cgroup_unit("/system.slice", unit));
	assert_null(cgroup_unit(NULL, unit));
	assert_string_equal(cgroup_container("/system.slice/docker-" ID ".scope", container), ID);
	assert_string_equal(cgroup_container("/kubepods/pod12/" ID, container), ID);
	assert_null(cgroup_container("/a/" ID "0", container));
}

static void test_matching(void **state)
{
	const char *path = "/system.slice/docker-" ID ".scope/init";

	assert_true(cgroup_matches(path, "/"));
	assert_true(cgroup_matches(path, "/system.slice/"));
	assert_true(cgroup_matches(path, "system.slice"));
	assert_true(cgroup_matches(path, "0123456789ab"));
	assert_false(cgroup_matches(path, "/system"));
	assert_false(cgroup_matches(path, "system"));
	assert_false(cgroup_matches(path, ""));
	assert_false(cgroup_matches(NULL, "/"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_path_from_names),
		cmocka_unit_test(test_unit_and_container),
		cmocka_unit_test(test_matching),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
