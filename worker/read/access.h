/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Judges who could read a file that the worker has opened with its own, greater rights. The worker cannot
 * take on another user's identity to try, so it goes by the permissions, and says no where they leave a
 * doubt.
 */
#pragma once

#include "include/worker.h"

struct file_access access_judge(int fd, const struct sighting_note *note);

/* Could this user attach a debugger to the process? */
bool process_belongs_to(uint32_t pid, uint32_t uid);
