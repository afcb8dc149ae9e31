/* SPDX-License-Identifier: GPL-2.0-only */
/* What can be asked of an open binary. Errors are returned silently. */
#pragma once

#include <stdbool.h>

#include "lib/build-id.h"

/* Takes `fd`, which may be an error already. Returns it if its file has the ID, and otherwise an error. */
int binary_require_id(int fd, const struct build_id *id);

/* Whether it has a full symbol table, so that its functions can be named without a debug file. */
bool binary_has_symbols(int fd);

/*
 * Opens the separate debug file of the binary `fd`, which is at `path` below `root_fd`. It is looked for
 * where perf and gdb look, and must have the same ID. Returns it, or -ENOENT.
 */
int binary_open_debug_file(int fd, const struct build_id *id, int root_fd, const char *path);
