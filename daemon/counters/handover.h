/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps what is saved in systemd's descriptor store, so that the next daemon carries on with it. */
#pragma once

#include "daemon/counters/saved.h"
#include "daemon/shared/descriptor-store.h"
#include "daemon/shared/settings.h"

/* Takes over what the last daemon left, or attaches afresh. */
int handover_begin(struct saved *saved, const struct settings *settings, struct inherited_fds *inherited);
void handover_done(struct saved *saved);
