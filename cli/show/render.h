/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's replies as text for people. These log their errors. */
#pragma once

#include "cli/show/listing.h"

int render_status(json_object *status, FILE *out);

/* Wants the listing sorted by recorder. */
int render_events(const struct listing *events, FILE *out);

int render_files(const struct listing *files, FILE *out);
int render_cgroups(const struct listing *cgroups, FILE *out);

/* One line. `record` has come through daemon_receive(). */
void render_watch_record(json_object *record, FILE *out);
