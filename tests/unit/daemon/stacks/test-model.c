/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/model.h"
#include "lib/clock.h"
#include "tests/unit/unit.h"

static int set_up(void **state)
{
	*state = calloc(1, sizeof(struct stack_model));
	return *state ? 0 : -1;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static enum stack_news add(struct stack_model *model, uint64_t inode, uint64_t cgroup, enum stack_cause cause,
                           int64_t time_ms)
{
	const struct stack_sample sample = {.cgroup_id = cgroup, .time_ns = time_ms * NS_PER_MS};
	const struct hold_finding finding = {.file.inode = inode, .cause = cause, .path = "/file"};
	const struct stack_file *row;

	return stack_model_add(model, &sample, 10, &finding, &row);
}

static bool has_inode(const struct stack_model *model, uint64_t inode)
{
	for (size_t i = 0; i < model->file_count; i++)
		if (model->files[i].finding.file.inode == inode)
			return true;
	return false;
}

static void shares_follow_the_weights_and_add_up(void **state)
{
	const struct stack_sample samples[] = {{.missing = 1}, {.missing = 3}, {.missing = 4}};
	uint64_t shares[3];

	stack_share_out(samples, 3, 800, shares);
	assert_memory_equal(shares, ((uint64_t[]){100, 300, 400}), sizeof(shares));
	for (uint64_t frames = UINT64_MAX - 20; frames != 20; frames++) {
		stack_share_out(samples, 3, frames, shares);
		assert_int_equal(shares[0], frames / 8);
		assert_int_equal(shares[0] + shares[1] + shares[2], frames);
	}
}

static void a_file_is_first_news_once(void **state)
{
	assert_int_equal(add(*state, 1, 1, CAUSE_OTHER, 1), STACK_NEWS_AGAIN);
	assert_int_equal(add(*state, 1, 1, CAUSE_PAGE_NOT_CACHED, 2), STACK_NEWS_FIRST);
	assert_int_equal(add(*state, 1, 1, CAUSE_PAGE_NOT_CACHED, 900), STACK_NEWS_NONE);
	assert_int_equal(add(*state, 1, 1, CAUSE_PAGE_NOT_CACHED, 1100), STACK_NEWS_AGAIN);
	assert_int_equal(add(*state, 1, 2, CAUSE_PAGE_NOT_CACHED, 1100), STACK_NEWS_AGAIN);
	assert_int_equal(add(*state, 2, 1, CAUSE_NO_ID, 1100), STACK_NEWS_FIRST);
	assert_int_equal(((struct stack_model *)*state)->missing_by_cause[CAUSE_PAGE_NOT_CACHED], 40);
}

static void an_untraced_frame_counts_and_has_no_row(void **state)
{
	struct stack_model *model = *state;
	const struct stack_file *row;

	stack_model_add(model, &(struct stack_sample){}, 7, &(struct hold_finding){.cause = CAUSE_OTHER},
	                &row);
	assert_null(row);
	assert_int_equal(model->file_count, 0);
	assert_int_equal(stack_model_explained(model), 7);
}

static void a_full_table_keeps_held_files_and_the_counts(void **state)
{
	struct stack_model *model = *state;

	for (int inode = 1; inode <= MAX_STACK_FILES; inode++)
		add(model, inode, 1, CAUSE_PAGE_NOT_CACHED, inode);
	stack_model_set_held(model, &(struct hold_key){.inode = 1}, true);
	add(model, 99999, 1, CAUSE_NO_ID, 99999);

	assert_true(has_inode(model, 1));
	assert_false(has_inode(model, 2));
	assert_true(has_inode(model, 99999));
	assert_int_equal(stack_model_explained(model), 10 * (MAX_STACK_FILES + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shares_follow_the_weights_and_add_up),
		cmocka_unit_test_setup_teardown(a_file_is_first_news_once, set_up, tear_down),
		cmocka_unit_test_setup_teardown(an_untraced_frame_counts_and_has_no_row, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_full_table_keeps_held_files_and_the_counts, set_up,
	                                        tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
