/* SPDX-License-Identifier: GPL-2.0-only */
/* Owns the parts of the daemon, and connects them. */
#pragma once

#include "daemon/shared/settings.h"
#include "lib/macro.h"

struct manager;

/* These return 0, or an error that they have logged. */
int manager_new(const struct settings *settings, struct manager **ret);
int manager_run(struct manager *manager);

void manager_free(struct manager *manager);
DEFINE_CLEANUP(struct manager *, manager_free)
