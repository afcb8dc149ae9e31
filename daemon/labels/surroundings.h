/* SPDX-License-Identifier: GPL-2.0-only */
/* What the daemon cannot do because of where it runs. */
#pragma once

#include <stdbool.h>

/* The hooks read a process's cgroup from the version 2 hierarchy, and some hosts do not use that. */
bool surroundings_lack_cgroup_v2(void);

/* Logs each such limit. `state_directory` may be NULL. */
void surroundings_log_limits(const char *state_directory);
