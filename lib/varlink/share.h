/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Shares a server's time by user, however many connections each has. No I/O.
 *
 * Each user has a clock that moves on by the time that the user's requests took. The user whose clock is
 * furthest behind goes next, and one whose clock is ahead of the present waits. No clock lags by more than
 * SHARE_SAVINGS_NS, so an idle user can save up only that much.
 *
 *     now - savings                now
 *          |-- root ---- bob -------|---- alice -->
 *              next      later            waits
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "lib/clock.h"

/* An ordinary user's clock runs this many times as fast, which leaves that user a quarter of one CPU. */
#define SHARE_USER_WEIGHT 4
#define SHARE_SAVINGS_NS (4 * NS_PER_SECOND)

/* A place in the queue. It starts as all zeros. */
struct ticket {
	TAILQ_ENTRY(ticket) link;
	struct account *account; /* NULL unless it waits */
	void *owner;
};

struct shares {
	LIST_HEAD(, account) accounts;
};

/* Does nothing if the ticket waits already. Returns 0 or -ENOMEM. */
int shares_enqueue(struct shares *shares, struct ticket *ticket, uid_t uid);
void shares_dequeue(struct ticket *ticket);

/* Returns the ticket that is next, and the time from which it may be served; or NULL if none waits. */
struct ticket *shares_next(struct shares *shares, int64_t now, int64_t *ret_due);
/* Call it before the next shares_next(), with the account that the served ticket had. */
void shares_charge(struct account *account, int64_t began, int64_t cost_ns);

void shares_done(struct shares *shares);
