/* SPDX-License-Identifier: GPL-2.0-only */
/* Answers a user's questions from the store. Only the vault's thread calls these. They log their errors. */
#pragma once

#include "daemon/vault/changes.h"

#define VAULT_PAGE_ROWS 64

/* Who asks, and about which recorders. */
struct vault_scope {
	uint32_t uid;
	bool by_events;
	uint64_t events[VAULT_MAX_EVENTS];
	size_t n_events;
	struct id128 boot; /* ID128_NULL for any */
};

struct vault_listing {
	struct vault_scope scope;
	bool all_kinds;
	/* The recording lies between these times on CLOCK_MONOTONIC. Each is 0 if not known. */
	uint64_t from_ns, until_ns;
	uint64_t after;
};

struct vault_page {
	struct vault_binary binaries[VAULT_PAGE_ROWS];
	size_t count;
	uint64_t next; /* 0 after the last page */
};

void vault_page_done(struct vault_page *page);

/* Returns 0 or a negative errno. `page` starts as all zeros, and must be cleaned up either way. */
int store_list(struct store *store, const struct vault_listing *listing, struct vault_page *page);

/* These return REASON_NONE and give a checked copy, or return another reason or a negative errno. */
int store_open_by_hash(struct store *store, uint32_t uid, const struct content_hash *hash, int *ret_fd);
int store_open_by_id(struct store *store, const struct vault_scope *scope, enum vault_kind kind,
                     const struct build_id *id, int *ret_fd);
