/* SPDX-License-Identifier: GPL-2.0-only */
/* The selftest's case for BPF stacks: profiles code whose header is not cached, and watches the daemon. */
#pragma once

#include "lib/json.h"

/*
 * Appends its checks to `checks`, or says why it makes none. Returns how many failed, or an error that it
 * has logged.
 */
int selftest_stacks(const char *socket, const char *directory, json_object *checks);
