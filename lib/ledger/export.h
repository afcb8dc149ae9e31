/* SPDX-License-Identifier: GPL-2.0-only */
/* A ledger as a file of JSON lines. Both functions log their errors. */
#pragma once

#include "lib/ledger/excerpt.h"
#include "lib/varlink/client.h"

int export_write(struct varlink_client *daemon, FILE *out);

/* `name` is for messages. */
int export_read(FILE *in, const char *name, struct excerpt *excerpt);
