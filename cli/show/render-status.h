/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "lib/json.h"

/* A reply to GetStatus as text for people. Returns 0, or an error that it has logged. */
int render_status(json_object *status, FILE *out);
