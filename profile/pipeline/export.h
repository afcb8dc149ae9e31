/* SPDX-License-Identifier: GPL-2.0-only */
/* From recordings and bundles to a file of stacks. */
#pragma once

#include "profile/export/collect.h"
#include "profile/export/formats.h"

struct export_inputs {
	const char **paths;
	size_t count;
};

struct export_request {
	struct export_inputs inputs[SIDE_COUNT];
	struct places_config places; /* as for analysis_take_stock() */

	struct selection selection; /* its times do not hold for the base */
	const char *event;          /* NULL for the first that has samples */

	const char *output;
	const struct export_format *format;
};

/* Leaves what it wrote in `stacks`, for which the caller calls stacks_done() in any case. Logs its error. */
int export_run(const struct export_request *request, struct stacks *stacks);
