/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/libarchive.h"

struct libarchive libarchive;

int libarchive_load(void)
{
	static const char *const names[] = {LIBARCHIVE_FUNCTIONS(ON_DEMAND_NAME) NULL};
	static int result = 1;

	if (result > 0)
		result = on_demand_load("libarchive.so.13", names, &libarchive);
	return result;
}
