/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "lib/id128.h"

/* Returns ID128_NULL if /proc does not tell. */
struct id128 boot_id_current(void);

static inline bool boot_id_is_current(struct id128 boot)
{
	return !id128_is_null(boot) && id128_equal(boot, boot_id_current());
}
