/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/pods.h"
#include "lib/macro.h"
#include "tests/unit/unit.h"

#define UID "0a1b2c3d-0000-4111-8222-0123456789ab"

static void test_log_directory(void **state)
{
	static const char *const others[] = {
		".",         "lost+found",        UID,          "shop_" UID, "_web_" UID,
		"shop_web_", "shop_web_" UID "0", "a_b_c_" UID,
	};
	char longest[256];
	struct pod pod;

	assert_true(pod_from_log_directory("kube-system_dns-7c.b_" UID, &pod));
	assert_string_equal(pod.namespace, "kube-system");
	assert_string_equal(pod.name, "dns-7c.b");
	assert_string_equal(pod.uid, UID);

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(pod_from_log_directory(others[i], &pod));
	snprintf(longest, sizeof(longest), "%063d_web_" UID, 0);
	assert_true(pod_from_log_directory(longest, &pod));
	snprintf(longest, sizeof(longest), "%064d_web_" UID, 0);
	assert_false(pod_from_log_directory(longest, &pod));
}

static void put_numbered(struct pod_table *table, int number)
{
	struct pod pod = {.namespace = "jobs"};

	snprintf(pod.uid, sizeof(pod.uid), "%d", number);
	snprintf(pod.name, sizeof(pod.name), "job-%d", number);
	assert_int_equal(pod_table_put(table, &pod), 0);
}

static void test_the_longest_unseen_pod_makes_room(void **state)
{
	_cleanup_(pod_table_clear) struct pod_table table = POD_TABLE_INIT(table);

	for (int i = 0; i < MAX_PODS; i++)
		put_numbered(&table, i);
	put_numbered(&table, 0);
	assert_non_null(pod_table_get(&table, "1"));

	put_numbered(&table, MAX_PODS);
	assert_int_equal(table.count, MAX_PODS);
	assert_null(pod_table_get(&table, "1"));
	assert_string_equal(pod_table_get(&table, "0")->name, "job-0");
	assert_string_equal(pod_table_get(&table, "2")->name, "job-2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_log_directory),
		cmocka_unit_test(test_the_longest_unseen_pod_makes_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
