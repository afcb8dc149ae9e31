/* SPDX-License-Identifier: GPL-2.0-only */
/* What `export` says about the file that it wrote and the change from a base. Both log their errors. */
#pragma once

#include "profile/pipeline/export.h"

int export_print(const struct export_request *request, const struct stacks *stacks, FILE *out);
int export_print_json(const struct export_request *request, const struct stacks *stacks, FILE *out);
