/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/reason.h"

#include "lib/macro.h"

#define ROW(suffix, name, meaning) [REASON_##suffix] = {name, meaning},
static const struct {
	const char *name;
	const char *meaning;
} reasons[REASON_COUNT] = {COUNTED_REASONS(ROW) REFUSALS(ROW) VAULT_REASONS(ROW)};

const char *reason_name(enum reason reason)
{
	return reasons[reason].name;
}

const char *reason_meaning(enum reason reason)
{
	return reasons[reason].meaning;
}

enum reason reason_from_name(const char *name)
{
	for (enum reason reason = REASON_UNKNOWN; reason < REASON_COUNT; reason++)
		if (streq(name, reasons[reason].name))
			return reason;
	return REASON_UNKNOWN;
}
