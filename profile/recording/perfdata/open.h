/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the parts of a recording, and reads its header, attributes and features. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

/* `fd` is a regular file or a directory, and stays the caller's. Returns 0 or a negative errno. */
int perfdata_open(struct perfdata *perfdata, int fd);

/* Whether a file with these first 8 bytes is one of zstd, gzip, xz or bzip2. */
bool magic_is_of_compression(const void *start);
