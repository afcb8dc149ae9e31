/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Judges who could read a file that the worker has opened with its own, greater rights. The worker cannot
 * take on another user's identity to try, so it goes by the permissions, and says no where they leave a
 * doubt.
 */
#pragma once

#include "include/worker.h"

/* What the file is to the note's process. */
enum file_tie {
	TIE_MAPPED,
	TIE_BESIDE,  /* the debug file of what it mapped */
	TIE_WRITTEN, /* its JIT map or jitdump, which is never public */
};

/* `path` is the file's own, with no link in it. */
struct file_access access_judge(int fd, const char *path, const struct sighting_note *note,
                                enum file_tie tie);

/* Could this user attach a debugger to the process? */
bool process_belongs_to(uint32_t pid, uint32_t uid);
