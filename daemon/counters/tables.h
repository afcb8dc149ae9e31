/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the kernel's tables of events and of files into the model. Only the collector uses these. */
#pragma once

#include "daemon/counters/config.h"

/* Those that return an int give 0 or a negative errno, and log nothing. */

int collect_event(struct collector_config *config, uint64_t id);
int collect_all_events(struct collector_config *config);
int restore_events(struct collector_config *config);
/* Reports the recorders that have ended, and forgets the oldest closed events. Returns whether one had
 * records. */
bool retire_events(struct collector_config *config);

int collect_note(struct collector_config *config, const struct sighting_note *note);
void collect_result(struct collector_config *config, const struct sighting_key *key,
                    const struct id_result *result);
/* Reading the table of files has two steps, so that the notes can be drained in between. */
int collect_file_rows(struct collector_config *config);
void commit_file_rows(struct collector_config *config);
int restore_files(struct collector_config *config);
bool files_need_room(const struct collector_config *config);
/* Evicts the longest idle files. */
int retire_files(struct collector_config *config);
