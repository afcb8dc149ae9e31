/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/varlink/share.h"

#include "lib/macro.h"

struct account {
	LIST_ENTRY(account) link;
	uid_t uid;
	int64_t clock;
	TAILQ_HEAD(, ticket) tickets;
};

int shares_enqueue(struct shares *shares, struct ticket *ticket, uid_t uid)
{
	struct account *account = LIST_FIRST(&shares->accounts);

	if (ticket->account)
		return 0;
	while (account && account->uid != uid)
		account = LIST_NEXT(account, link);
	if (!account) {
		account = malloc(sizeof(*account));
		if (!account)
			return -ENOMEM;
		*account = (struct account){.uid = uid, .clock = INT64_MIN};
		TAILQ_INIT(&account->tickets);
		LIST_INSERT_HEAD(&shares->accounts, account, link);
	}
	TAILQ_INSERT_TAIL(&account->tickets, ticket, link);
	ticket->account = account;
	return 0;
}

void shares_dequeue(struct ticket *ticket)
{
	if (ticket->account)
		TAILQ_REMOVE(&ticket->account->tickets, ticket, link);
	ticket->account = NULL;
}

struct ticket *shares_next(struct shares *shares, int64_t now, int64_t *ret_due)
{
	struct account *first = NULL;

	for (struct account *account = LIST_FIRST(&shares->accounts), *next; account; account = next) {
		next = LIST_NEXT(account, link);
		if (!TAILQ_EMPTY(&account->tickets)) {
			if (!first || account->clock <= first->clock)
				first = account;
		} else if (account->clock <= now - SHARE_SAVINGS_NS) {
			/* An account outlives its connections, so connecting anew gains nothing. */
			LIST_REMOVE(account, link);
			free(account);
		}
	}
	if (!first)
		return NULL;
	*ret_due = first->clock;
	return TAILQ_FIRST(&first->tickets);
}

void shares_charge(struct account *account, int64_t began, int64_t cost_ns)
{
	account->clock = MAX(account->clock, began - SHARE_SAVINGS_NS) +
	                 cost_ns * (account->uid == 0 ? 1 : SHARE_USER_WEIGHT);
}

void shares_done(struct shares *shares)
{
	for (struct account *account = LIST_FIRST(&shares->accounts), *next; account; account = next) {
		next = LIST_NEXT(account, link);
		free(account);
	}
}
