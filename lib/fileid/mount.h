/* SPDX-License-Identifier: GPL-2.0-only */
/* Gathers the evidence that a path still leads to the file system that it led to at `since_ns`. */
#pragma once

#include "lib/fileid/file.h"

/* Whether the file's device number has meant this very file system since then. False if nothing shows it. */
bool mount_was_there(const struct file_state *file, int64_t since_ns);

/*
 * Whether `path`, below the directory `root`, has led into the same subvolume since then. Only a file on
 * a file system with subvolumes is looked at. Any other gives false, which the rule does not mind.
 */
bool path_was_steady(const struct file_state *file, const char *root, const char *path, int64_t since_ns);
