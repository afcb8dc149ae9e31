/* SPDX-License-Identifier: GPL-2.0-only */
/* What it takes to behave on a terminal and in a pipe. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

bool output_wants_colour(FILE *out);

/* Whether `out` is a pipe or a socket whose reader has left. */
bool output_is_closed(FILE *out);
