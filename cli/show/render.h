/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's lists as text for people. These log their errors. */
#pragma once

#include "cli/show/listing.h"

/* Wants the listing sorted by recorder. */
int render_events(const struct listing *events, FILE *out);

int render_files(const struct listing *files, FILE *out);
int render_stack_files(const struct listing *files, FILE *out);
int render_cgroups(const struct listing *cgroups, FILE *out);

/* One line each. The object has come through daemon_receive(). */
void render_watch_record(json_object *record, FILE *out);
void render_watch_stack(json_object *file, FILE *out);
