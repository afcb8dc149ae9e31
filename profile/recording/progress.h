/* SPDX-License-Identifier: GPL-2.0-only */
/* One line on standard error, if that is a terminal and the work takes long. */
#pragma once

#include <stdint.h>

/* For a number of bytes that is not known ahead. */
#define PROGRESS_OPEN_ENDED UINT64_MAX

void progress_begin(const char *activity, uint64_t total);
void progress_advance(uint64_t amount);
void progress_end(void);
