/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <systemd/sd-id128.h>

#include "lib/macro.h"

/* Returns SD_ID128_NULL if /proc does not tell. */
static inline sd_id128_t boot_id_current(void)
{
	sd_id128_t boot;

	return sd_id128_get_boot(&boot) < 0 ? SD_ID128_NULL : boot;
}

static inline bool boot_id_is_current(sd_id128_t boot)
{
	return !sd_id128_is_null(boot) && sd_id128_equal(boot, boot_id_current());
}
