/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/cgroup-path.h"
#include "lib/macro.h"
#include "tests/unit/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define UID "0a1b2c3d-0000-4111-8222-0123456789ab"
#define UID_IN_SLICE "0a1b2c3d_0000_4111_8222_0123456789ab"
#define STATIC_UID "00112233445566778899aabbccddeeff"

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

static void test_conmon_is_not_its_container(void **state)
{
	char container[CONTAINER_ID_LENGTH + 1];

	assert_null(cgroup_container("/machine.slice/libpod-conmon-" ID ".scope", container));
	assert_null(cgroup_container("/kubepods/pod" UID "/crio-conmon-" ID, container));
	assert_false(cgroup_matches("/system.slice/crio-conmon-" ID ".scope", "0123456789ab"));
	assert_string_equal(cgroup_container("/machine.slice/libpod-" ID ".scope/container", container), ID);
}

static void test_podman(void **state)
{
	static const char *const cases[][2] = {
		{"/machine.slice/machine-libpod_pod_" POD_ID ".slice/libpod-" ID ".scope/container", ID},
		{"/libpod_parent/libpod-" ID, ID},
		{"/libpod_parent/" POD_ID "/libpod-" ID, ID},
		{"/system.slice/web.service/libpod-payload-" ID, ID},
		{"/docker/" ID "/machine.slice/libpod-conmon-" POD_ID ".scope", ID},
		{"/machine.slice/machine-libpod_pod_" POD_ID ".slice/libpod-conmon-" ID ".scope", "none"},
		{"/libpod_parent/" POD_ID "/conmon", "none"},
		{"/system.slice/web.service/runtime", "none"},
	};
	char container[CONTAINER_ID_LENGTH + 1];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(cgroup_container(cases[i][0], container) ?: "none", cases[i][1]);
}

static void test_machines(void **state)
{
	static const char *const cases[][2] = {
		{"/lxc.payload.db/system.slice/cron.service", "db"},
		{"/lxc.payload.db/.lxc", "db"},
		{"/lxc.payload/db/init.scope", "db"},
		{"/lxc/101/ns/init.scope", "101"},
		{"/lxc.payload.outer/lxc.payload.inner", "inner"},
		{"/machine.slice/systemd-nspawn@web-1.service/payload/init.scope", "web-1"},
		{"/machine.slice/machine-web\\x2d1.scope/payload", "web-1"},
		{"/machine.slice/web.scope/payload", "web"},
		{"/lxc.monitor.db", "none"},
		{"/lxc.monitor/101", "none"},
		{"/lxc.payload.", "none"},
		{"/system.slice/lxc.service", "none"},
		{"/machine.slice/systemd-nspawn@web.service/supervisor", "none"},
		{"/system.slice/mail.service/payload", "none"},
		{NULL, "none"},
	};
	char machine[CGROUP_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(cgroup_machine(cases[i][0], machine) ?: "none", cases[i][1]);
}

static void test_pods(void **state)
{
	static const char *const cases[][2] = {
		{"/kubepods/pod" UID "/" ID, UID},
		{"/kubepods/besteffort/pod" STATIC_UID "/" ID, STATIC_UID},
		{"/kubepods.slice/kubepods-pod" UID_IN_SLICE ".slice/crio-" ID ".scope", UID},
		{"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_IN_SLICE ".slice",
	         UID},
		{"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" UID_IN_SLICE ".slice", UID},
		{"/system.slice/containerd.service/kubepods-pod" UID_IN_SLICE ".slice:cri-containerd:" ID,
	         UID},
		{"/kubepods/pod" UID "/" ID "/kubepods/pod" STATIC_UID, UID},
		{"/kubepods/burstable", "none"},
		{"/kubepods/pod12", "none"},
		{"/kubepods/pod" ID, "none"},
		{"/system.slice/my-pod" UID ".service", "none"},
		{"/user.slice/user@1000.service/kubepods/pod" UID, "none"},
		{NULL, "none"},
	};
	char uid[POD_UID_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(cgroup_pod_uid(cases[i][0], uid) ?: "none", cases[i][1]);
}

static void test_versions(void **state)
{
	assert_false(cgroup_is_v1_only("0::/system.slice/a.service\n"));
	assert_false(cgroup_is_v1_only("0::/\n"));
	assert_false(cgroup_is_v1_only("2:cpu:/\n1:name=systemd:/a.service\n0::/a.service\n"));
	assert_false(cgroup_is_v1_only("1:net_cls:/\n0::/\n"));
	assert_true(cgroup_is_v1_only("2:cpu:/\n1:name=systemd:/\n"));
	assert_true(cgroup_is_v1_only("2:cpu:/\n1:name=systemd:/a.service\n0::/\n"));
}

static void test_matching(void **state)
{
	const char *path = "/system.slice/docker-" ID ".scope/init";

	assert_true(cgroup_matches(path, "/"));
	assert_true(cgroup_matches(path, "/system.slice/"));
	assert_true(cgroup_matches(path, "system.slice"));
	assert_true(cgroup_matches(path, "0123456789ab"));
	assert_true(cgroup_matches("/lxc.payload.db/init.scope", "db"));
	assert_true(cgroup_matches("/kubepods.slice/kubepods-pod" UID_IN_SLICE ".slice", UID));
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
		cmocka_unit_test(test_conmon_is_not_its_container),
		cmocka_unit_test(test_podman),
		cmocka_unit_test(test_machines),
		cmocka_unit_test(test_pods),
		cmocka_unit_test(test_versions),
		cmocka_unit_test(test_matching),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
