/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries what the kernel has counted into the model. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/counters/config.h"

struct collector;

/* These three return 0, or an error that they have logged. */
int collector_new(sd_event *event, const struct collector_config *config, struct collector **ret);
/* Takes over the last daemon's rows, and brings the model up to date. */
int collector_start(struct collector *collector);
/* Makes the model current, unless that was done after `asked_ns`. */
int collector_sync(struct collector *collector, uint64_t asked_ns);

void collector_free(struct collector *collector);

/* Asks for a sync soon. Many recorders that end together then share one. */
void collector_sync_soon(struct collector *collector);
void collector_drain_notes(struct collector *collector);
void collector_take_result(struct collector *collector, const struct sighting_key *key,
                           const struct id_result *result);
uint64_t collector_recursion_misses(const struct collector *collector);
