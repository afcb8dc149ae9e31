/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a recording and its mappings into the terms of the vault's client. */
#pragma once

#include "lib/vault/client.h"
#include "profile/recording/scan.h"

struct vault_view {
	struct vault_client *client; /* NULL if there is no vault to ask */
	const struct scan *scan;
	/* What leads from the recording's clock to CLOCK_MONOTONIC. It is known only within the boot. */
	bool has_clock;
	int64_t offset_ns, suspended_ns, now_ns;
};

/* `boot` is the recording's, or ID128_NULL. A vault that cannot be asked is logged, and is no error. */
void vault_view_open(struct vault_view *view, const char *socket_path, const struct scan *scan,
                     struct id128 boot);
void vault_view_done(struct vault_view *view);

/* The result points into `mapping`. */
struct vault_record vault_view_record(const struct vault_view *view, const struct mapping *mapping);
