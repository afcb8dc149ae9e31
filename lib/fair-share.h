/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Shares out `limit` places with no list of users: nobody may hold more than are still free. One user alone
 * gets half, two get a third each, and a newcomer always finds room.
 */
static inline bool fair_share_has_room(size_t own, size_t total, size_t limit)
{
	return own + total < limit;
}
