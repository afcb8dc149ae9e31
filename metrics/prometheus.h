/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "lib/json.h"

/*
 * A reply to GetStatus in Prometheus's text format. NULL stands for a daemon that did not answer.
 * Returns NULL when out of memory.
 */
char *prometheus_format(json_object *status);
