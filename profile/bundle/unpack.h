/* SPDX-License-Identifier: GPL-2.0-only */
/* Unpacks a tar file that anyone may have made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNPACK_MAX_BYTES (UINT64_C(16) << 30)
/* Files, links and directories. */
#define UNPACK_MAX_NAMES 250000

/* Whether it begins as a tar file or a compressed stream does. Nothing is taken out of a pipe. */
bool tar_may_be(int fd);

/*
 * Writes nothing outside `directory`. Symbolic links are made as they are, so whoever reads must not follow
 * them out of it. Returns 1, 0 if `fd` holds no tar file, or an error that it has logged.
 */
int tar_unpack(int fd, const char *name, int directory);
