/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/macro.h"
#include "lib/varlink/share.h"
#include "tests/unit/unit.h"

#define COST_NS (10 * NS_PER_MS)
#define CROWD 128

static struct shares shares;
static struct client {
	struct ticket ticket;
	uid_t uid;
} crowd[CROWD], other;
static int64_t now;

static void ask(struct client *client, uid_t uid)
{
	client->uid = uid;
	client->ticket.owner = client;
	assert_int_equal(shares_enqueue(&shares, &client->ticket, uid), 0);
}

/* Waits for the next request and serves it. Its client asks again at once. */
static struct client *serve_next(void)
{
	int64_t due;
	struct ticket *ticket = shares_next(&shares, now, &due);
	struct client *client = ticket->owner;

	now = MAX(now, due);
	shares_charge(ticket->account, now, COST_NS);
	now += COST_NS;
	shares_dequeue(ticket);
	ask(client, client->uid);
	return client;
}

/* alice has been asking on all her connections for a while. */
static int set_up(void **state)
{
	memset(crowd, 0, sizeof(crowd));
	other = (struct client){};
	shares = (struct shares){};
	for (size_t i = 0; i < CROWD; i++)
		ask(&crowd[i], 1000);
	for (int i = 0; i < 1000; i++)
		serve_next();
	return 0;
}

static int tear_down(void **state)
{
	shares_done(&shares);
	return 0;
}

static void a_crowd_gets_a_quarter_of_the_time(void **state)
{
	int64_t began = now;

	for (int i = 0; i < 1000; i++)
		serve_next();
	assert_int_equal(now - began, COST_NS * 4 * 1000);
}

static void a_newcomer_goes_first_and_does_not_wait(void **state)
{
	int64_t began = now;

	ask(&other, 1001);
	for (int i = 0; i < 50; i++)
		assert_ptr_equal(serve_next(), &other);
	assert_int_equal(now - began, 50 * COST_NS);
}

static void one_connection_gets_as_much_as_many(void **state)
{
	unsigned int served = 0;

	ask(&other, 1001);
	for (int i = 0; i < 1000; i++)
		serve_next();
	for (int i = 0; i < 1000; i++)
		served += serve_next() == &other;
	assert_in_range(served, 499, 501);
}

static void connecting_anew_gains_nothing(void **state)
{
	int64_t due;

	for (size_t i = 0; i < CROWD; i++)
		shares_dequeue(&crowd[i].ticket);
	assert_null(shares_next(&shares, now, &due));
	ask(&other, 1000);
	assert_ptr_equal(shares_next(&shares, now, &due), &other.ticket);
	assert_true(due > now);
}

#define share_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		share_test(a_crowd_gets_a_quarter_of_the_time),
		share_test(a_newcomer_goes_first_and_does_not_wait),
		share_test(one_connection_gets_as_much_as_many),
		share_test(connecting_anew_gains_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
