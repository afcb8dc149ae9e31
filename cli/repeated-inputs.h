/* SPDX-License-Identifier: GPL-2.0-only */
/* Two patterns, or a link such as `latest`, can name one recording twice. Its samples must count once. */
#pragma once

#include <stddef.h>

/* Leaves one path for each file, in the order given. Logs its error. */
int drop_repeated_inputs(const char **paths, size_t *count);
