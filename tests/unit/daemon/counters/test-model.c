/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/view.h"
#include "daemon/journal/budget.h"
#include "lib/varlink/server.h"
#include "tests/unit/unit.h"

#define ALICE 1000
#define BOB 1001
#define LONG_AFTER (2 * YOUNG_ROW_NS)

static struct model model;

static int set_up(void **state)
{
	model_init(&model);
	return 0;
}

static int tear_down(void **state)
{
	model_done(&model);
	return !RB_EMPTY(&model.cgroups) || !RB_EMPTY(&model.recorders) || model.row_count ||
	       model.path_bytes;
}

static struct event *apply(uint64_t id, uint32_t pid, uint32_t uid, uint64_t faults, bool closed)
{
	struct event_slot slot = {
		.counts = {.mmaps = faults + 1, .faults = faults, .missing = faults, .pid = pid, .uid = uid},
		.lost = 2,
		.cpu = -1,
		.closed = closed,
		.comm = "perf",
	};
	struct event *event = NULL;

	assert_true(model_apply_slot(&model, id, &slot, id, &event) >= 0);
	return event;
}

static struct sighting_key key_of(uint64_t inode, uint32_t uid, uint64_t recorder)
{
	return (struct sighting_key){
		.version.id.inode = inode, .cgroup_id = 7, .recorder = recorder, .uid = uid};
}

static void ignore_change(struct sighting *sighting, void *userdata)
{
}

static struct sighting *see(struct sighting_key key, const char *path, uint64_t faults, uint64_t time)
{
	struct sighting_note note = {.key = key, .time_ns = time, .pid = 40 + key.uid, .comm = "app"};
	struct sighting_counts row = {.faults = faults, .missing = faults, .first_ns = time, .last_ns = time};
	struct sighting *sighting = NULL;

	snprintf(note.path, sizeof(note.path), "%s", path);
	assert_int_equal(model_describe(&model, &note, &sighting), 1);
	assert_int_equal(model_add_row(&model, &key, &row), 0);
	model_commit_rows(&model, ignore_change, NULL);
	return sighting;
}

/* Every page of a list, as one array. */
static json_object *list(list_view view, const char *key, struct filter filter, int *ret_pages)
{
	_cleanup_free_ char *after = NULL;
	json_object *all = json_new_array();
	int pages = 0;

	do {
		_cleanup_json_ json_object *reply = json_new_object();
		const char *next = NULL;
		json_object *rows;

		assert_int_equal(view(&model, &filter, after, reply), 0);
		assert_true(strlen(json_format(reply)) < 2 * VARLINK_PAGE_BYTES);
		rows = json_object_object_get(reply, key);
		for (size_t i = 0; i < json_object_array_length(rows); i++)
			json_append(all, json_object_get(json_object_array_get_idx(rows, i)));
		json_get_string(reply, "next", &next);
		free(after);
		after = next ? strdup(next) : NULL;
		pages++;
	} while (after);
	if (ret_pages)
		*ret_pages = pages;
	return all;
}

static uint64_t sum(list_view view, const char *key, struct filter filter, const char *member)
{
	_cleanup_json_ json_object *rows = list(view, key, filter, NULL);
	uint64_t total = 0;

	for (size_t i = 0; i < json_object_array_length(rows); i++)
		total += json_object_get_uint64(
			json_object_object_get(json_object_array_get_idx(rows, i), member));
	return total;
}

static void test_recorder_ends_with_its_last_event(void **state)
{
	struct counts counts;

	apply(1, 412, 0, 0, false);
	apply(2, 412, 0, 0, false);
	apply(1, 412, 0, 3, true);
	assert_null(model_next_ended(&model, &counts));

	apply(2, 412, 0, 1, true);
	apply(2, 412, 0, 1, true);
	assert_int_equal(model_next_ended(&model, &counts)->pid, 412);
	assert_int_equal(counts.faults, 4);
	assert_int_equal(counts.lost, 4);
	assert_null(model_next_ended(&model, &counts));

	/* Its next recording is reported on its own. */
	apply(3, 412, 0, 5, true);
	assert_non_null(model_next_ended(&model, &counts));
	assert_int_equal(counts.faults, 5);
}

static void test_only_young_evicted_events_are_dropped(void **state)
{
	apply(9, 1, 0, 1, true);
	apply(5, 2, 0, 1, true);
	assert_int_equal(model_sort_closed_events(&model), 0);
	assert_int_equal(model_evict_event(&model, 10), 5);
	assert_int_equal(model_dropped(&model), 1);
	assert_int_equal(model_evict_event(&model, LONG_AFTER), 9);
	assert_int_equal(model_dropped(&model), 1);
}

static void test_disagreement_with_the_kernel(void **state)
{
	struct event *event = apply(1, 1, 0, 3, true);

	assert_false(event_disagrees_with_kernel(&model, event));
	model.kernel_counter = true;
	event->kernel_faults = 3;
	assert_false(event_disagrees_with_kernel(&model, event));
	event->kernel_faults = 4;
	assert_true(event_disagrees_with_kernel(&model, event));
	event->flags = EVENT_PARTIAL;
	assert_false(event_disagrees_with_kernel(&model, event));
}

static void test_rows_of_all_cpus_add_up(void **state)
{
	struct sighting_key key = key_of(1, 0, 1);
	struct sighting *sighting = see(key, "/a", 1, 20);

	for (key.cpu = 0; key.cpu < 3; key.cpu++)
		model_add_row(&model, &key,
		              &(struct sighting_counts){2, 3, 20 - key.cpu, 30 + key.cpu, 8 - key.cpu,
		                                        8 + key.cpu, 50 * (uint64_t)key.cpu,
		                                        60 * (uint64_t)key.cpu});
	model_commit_rows(&model, ignore_change, NULL);
	assert_int_equal(sighting->counts.faults, 6);
	assert_int_equal(sighting->counts.first_ns, 18);
	assert_int_equal(sighting->counts.last_ns, 32);
	assert_int_equal(sighting->counts.min_event_id, 6);
	assert_int_equal(sighting->counts.max_event_id, 10);
	/* The first CPU's records had no time. */
	assert_int_equal(sighting->counts.first_time, 50);
	assert_int_equal(sighting->counts.last_time, 120);

	/* A walk that was cut short takes nothing back. */
	model_add_row(&model, &key, &(struct sighting_counts){2, 3});
	model_commit_rows(&model, ignore_change, NULL);
	assert_int_equal(sum(view_files, "files", (struct filter){}, "missing"), 9);
	assert_int_equal(sum(view_cgroups, "cgroups", (struct filter){}, "missing"), 9);
}

static void test_eviction_keeps_every_count(void **state)
{
	const struct id_result no_id = {.reason = REASON_NO_ID};
	struct sighting *first = see(key_of(1, 0, 1), "/a", 2, 10),
			*other = see(key_of(2, 0, 1), "/b", 4, 20);
	struct sighting *second = see(key_of(1, 0, 2), "/a", 8, 30);
	uint64_t by_reason[REASON_COUNT];

	assert_true(model_set_result(&model, first, &no_id));
	assert_false(model_set_result(&model, second, &no_id));
	assert_int_equal(model_doom_sightings(&model, 2, UINT64_MAX), 0);
	assert_true(first->doomed && other->doomed && !second->doomed);

	assert_ptr_equal(model_evict_sighting(&model, first, 40), second);
	assert_null(model_evict_sighting(&model, other, 40));
	assert_int_equal(sum(view_files, "files", (struct filter){}, "faults"), 10);
	assert_int_equal(model_dropped(&model), 4);
	assert_int_equal(sum(view_cgroups, "cgroups", (struct filter){}, "faults"), 14);

	model_missing_by_reason(&model, by_reason);
	assert_int_equal(by_reason[REASON_NO_ID], 10);
	assert_int_equal(by_reason[REASON_UNKNOWN], 4);
}

static void test_users_see_only_their_own(void **state)
{
	const struct filter alice = {.viewer = ALICE}, bob = {.viewer = BOB};
	const struct watch_note note = {.key = key_of(1, ALICE, 1), .fault = true};
	_cleanup_json_ json_object *status = json_new_object(), *files = NULL;

	apply(1, 10, ALICE, 1, false);
	apply(2, 20, BOB, 2, false);
	see(key_of(1, ALICE, 1), "/secret/link", 1, 10);
	see(key_of(1, BOB, 2), "/public/link", 2, 20);

	assert_int_equal(sum(view_events, "events", alice, "faults"), 1);
	assert_int_equal(sum(view_files, "files", bob, "faults"), 2);
	assert_int_equal(sum(view_cgroups, "cgroups", bob, "faults"), 2);
	assert_int_equal(sum(view_files, "files", (struct filter){}, "faults"), 3);
	assert_int_equal(sum(view_events, "events", (struct filter){.viewer = BOB, .pid = 10}, "faults"), 0);
	assert_null(view_fault(&note, NULL, &bob, 0));

	view_status(&model, BOB, status);
	files = list(view_files, "files", bob, NULL);
	assert_null(strstr(json_format(status), "secret"));
	assert_null(strstr(json_format(files), "secret"));
	assert_non_null(strstr(json_format(status), "/public/link"));
}

static void test_pages_hold_each_row_once(void **state)
{
	const uint64_t count = 1000;
	_cleanup_json_ json_object *events = NULL, *files = NULL, *reply = json_new_object();
	int pages;

	for (uint64_t i = 1; i <= count; i++) {
		apply(i, 1, 0, i, false);
		see(key_of(i, 0, 1), "/a", i, i);
	}
	events = list(view_events, "events", (struct filter){}, &pages);
	assert_true(pages > 1);
	files = list(view_files, "files", (struct filter){}, &pages);
	assert_true(pages > 1);
	assert_int_equal(json_object_array_length(events), count);
	assert_int_equal(json_object_array_length(files), count);
	assert_int_equal(sum(view_files, "files", (struct filter){}, "faults"), count * (count + 1) / 2);
	assert_int_equal(view_files(&model, &(struct filter){}, "12", reply), -EINVAL);
	assert_int_equal(view_events(&model, &(struct filter){}, "x", reply), -EINVAL);
}

static void test_unknown_is_null_and_text_is_escaped(void **state)
{
	_cleanup_json_ json_object *events = NULL, *files = NULL;

	apply(1, 1, 0, 0, false);
	see(key_of(1, 0, 1), "/a\n\xff", 1, 1);
	events = list(view_events, "events", (struct filter){}, NULL);
	files = list(view_files, "files", (struct filter){}, NULL);
	assert_non_null(strstr(json_format(events), "\"kernel_faults\":null"));
	assert_non_null(strstr(json_format(files), "\"reason\":null,\"build_id\":null"));
	assert_non_null(strstr(json_format(files), "\"/a\\\\x0a\\\\xff\""));
}

static void test_worst_files_come_first(void **state)
{
	static const uint64_t faults[] = {3, 9, 1, 7, 5, 8, 2}, expected[] = {9, 8, 7, 5, 3};
	_cleanup_json_ json_object *status = json_new_object();
	json_object *worst;

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		see(key_of(i + 1, 0, 1), "/a", faults[i], 1);
	view_status(&model, 0, status);
	worst = json_object_object_get(status, "worst_files");
	assert_int_equal(json_object_array_length(worst), ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(json_object_get_int(json_object_object_get(
					 json_object_array_get_idx(worst, i), "faults")),
		                 expected[i]);
}

static void test_idle_cgroups_are_bounded(void **state)
{
	for (uint64_t i = 1; i <= 2 * MAX_IDLE_CGROUPS; i++) {
		struct sighting_key key = {.version.id.inode = i, .cgroup_id = i};

		model_evict_sighting(&model, see(key, "/a", 1, 1), LONG_AFTER);
	}
	assert_int_equal(sum(view_cgroups, "cgroups", (struct filter){}, "faults"), MAX_IDLE_CGROUPS);
}

static void test_journal_budget(void **state)
{
	struct budget budget = {};
	unsigned int passed = 0;

	for (int i = 0; i < 10; i++)
		passed += budget_spend(&budget, ALICE, 3);
	assert_int_equal(passed, 3);
	assert_int_equal(budget.held_back, 7);
	assert_true(budget_spend(&budget, BOB, 3));

	budget = (struct budget){};
	passed = 0;
	for (uint32_t uid = 0; uid < 1000; uid++)
		passed += budget_spend(&budget, uid, 1);
	assert_int_equal(passed, BUDGET_ACCOUNTS + 1);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_recorder_ends_with_its_last_event),
		TEST(test_only_young_evicted_events_are_dropped),
		TEST(test_disagreement_with_the_kernel),
		TEST(test_rows_of_all_cpus_add_up),
		TEST(test_eviction_keeps_every_count),
		TEST(test_users_see_only_their_own),
		TEST(test_pages_hold_each_row_once),
		TEST(test_unknown_is_null_and_text_is_escaped),
		TEST(test_worst_files_come_first),
		TEST(test_idle_cgroups_are_bounded),
		TEST(test_journal_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
