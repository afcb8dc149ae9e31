/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/risk.h"

#define ROW(suffix, name, advice) [RISK_##suffix] = {name, advice},
static const struct {
	const char *name;
	const char *advice;
} risks[RISK_COUNT] = {RISKS(ROW)};

const char *risk_name(enum risk risk)
{
	return risks[risk].name;
}

const char *risk_advice(enum risk risk)
{
	return risks[risk].advice;
}
