/* SPDX-License-Identifier: GPL-2.0-only */
/* A cmocka fixture: each test runs in an empty directory of its own, and can read what was logged. */
#pragma once

#include <ftw.h>
#include <limits.h>

#include "lib/log.h"
#include "tests/unit/unit.h"

static char scratch[PATH_MAX];
static char logged[4096];

static inline void keep_message(int priority, const char *message)
{
	size_t used = strlen(logged);

	snprintf(logged + used, sizeof(logged) - used, "%s\n", message);
}

static inline int enter_scratch(void **state)
{
	char name[] = "scratch-XXXXXX";

	logged[0] = '\0';
	log_set_sink(keep_message);
	return mkdtemp(name) && realpath(name, scratch) ? chdir(scratch) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static inline int leave_scratch(void **state)
{
	return chdir("..") ?: nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

#define assert_logged(text) \
	do { \
		if (!strstr(logged, text)) \
			fail_msg("'%s' is not in: %s", text, logged); \
	} while (0)
