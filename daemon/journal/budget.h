/* SPDX-License-Identifier: GPL-2.0-only */
/* The journal's rate limit: so many entries of a kind for each user, until the next reset. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUDGET_ACCOUNTS 16

struct budget {
	uint64_t held_back;
	size_t used;
	/* Users past the last account share one more, so that many UIDs buy no more room. */
	struct {
		uint32_t uid;
		uint64_t spent;
	} accounts[BUDGET_ACCOUNTS + 1];
};

static inline bool budget_spend(struct budget *budget, uint32_t uid, uint64_t burst)
{
	size_t i = 0;

	while (i < budget->used && budget->accounts[i].uid != uid)
		i++;
	if (i == budget->used && i < BUDGET_ACCOUNTS)
		budget->accounts[budget->used++].uid = uid;

	if (budget->accounts[i].spent == burst) {
		budget->held_back++;
		return false;
	}
	budget->accounts[i].spent++;
	return true;
}
