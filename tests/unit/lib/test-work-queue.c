/* SPDX-License-Identifier: GPL-2.0-only */
#include <poll.h>
#include <semaphore.h>

#include "lib/work-queue.h"
#include "tests/unit/unit.h"

/* Each item writes its letter here when it is done. */
static char order[16];

struct step {
	struct work_item item;
	char letter;
	bool blocks;
	sem_t began, may_end;
};

static void run_step(void *userdata)
{
	struct step *step = userdata;

	sem_post(&step->began);
	if (step->blocks)
		sem_wait(&step->may_end);
}

static void note_step(void *userdata)
{
	order[strlen(order)] = ((struct step *)userdata)->letter;
}

/* A capital letter blocks the thread until it is let go. */
static void add_step(struct work_queue *queue, struct step *step, char letter, uint32_t account)
{
	*step = (struct step){
		.item = {.run = run_step, .done = note_step, .userdata = step, .account = account},
		.letter = letter,
		.blocks = letter < 'a',
	};
	sem_init(&step->began, 0, 0);
	sem_init(&step->may_end, 0, 0);
	work_queue_add(queue, &step->item);
	if (step->blocks)
		sem_wait(&step->began);
}

static struct work_queue *new_queue(void)
{
	struct work_queue *queue = NULL;

	memset(order, 0, sizeof(order));
	assert_int_equal(work_queue_new(&queue), 0);
	return queue;
}

static void test_the_descriptor_tells_of_finished_items(void **state)
{
	struct work_queue *queue = new_queue();
	struct pollfd finished = {.fd = work_queue_fd(queue), .events = POLLIN};
	struct step step;

	add_step(queue, &step, 'A', 0);
	assert_int_equal(poll(&finished, 1, 0), 0);
	sem_post(&step.may_end);
	assert_int_equal(poll(&finished, 1, -1), 1);
	assert_int_equal(work_queue_backlog(queue), 1);
	work_queue_collect(queue, 0);
	assert_string_equal(order, "A");
	assert_int_equal(work_queue_backlog(queue), 0);
	assert_int_equal(poll(&finished, 1, 0), 0);
	work_queue_free(queue);
}

static void test_only_an_item_that_waits_can_be_cancelled(void **state)
{
	struct work_queue *queue = new_queue();
	struct step steps[4];

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		add_step(queue, &steps[i], "Abcd"[i], 0);
	assert_false(work_queue_cancel(queue, &steps[0].item));
	assert_true(work_queue_cancel(queue, &steps[2].item));
	sem_post(&steps[0].may_end);
	work_queue_free(queue);
	assert_string_equal(order, "Abd");
}

static void test_the_account_that_has_used_the_least_goes_first(void **state)
{
	struct work_queue *queue = new_queue();
	struct step steps[4];

	add_step(queue, &steps[0], 'A', 1000);
	add_step(queue, &steps[1], 'b', 1000);
	add_step(queue, &steps[2], 'c', 1000);
	add_step(queue, &steps[3], 'x', 1001);
	sem_post(&steps[0].may_end);
	work_queue_free(queue);
	assert_string_equal(order, "Axbc");
}

static void test_nothing_overtakes_account_zero(void **state)
{
	struct work_queue *queue = new_queue();
	struct step steps[3];

	add_step(queue, &steps[0], 'A', 0);
	add_step(queue, &steps[1], 'b', 0);
	add_step(queue, &steps[2], 'x', 1000);
	sem_post(&steps[0].may_end);
	work_queue_free(queue);
	assert_string_equal(order, "Abx");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_descriptor_tells_of_finished_items),
		cmocka_unit_test(test_only_an_item_that_waits_can_be_cancelled),
		cmocka_unit_test(test_the_account_that_has_used_the_least_goes_first),
		cmocka_unit_test(test_nothing_overtakes_account_zero),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
