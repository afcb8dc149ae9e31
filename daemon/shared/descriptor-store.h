/* SPDX-License-Identifier: GPL-2.0-only */
/* Hands descriptors on to the next daemon, through systemd. Without systemd the store is always empty. */
#pragma once

#include <stddef.h>

/* What this daemon was started with. */
struct inherited_fds {
	char **names;
	int count;
};

/* Descriptors that are of use only together. Each is stored as FAMILY-LAYOUT-INDEX. */
struct descriptor_set {
	const char *family;
	char layout[64]; /* differs wherever another daemon could not use them */
	int *fds;        /* -1 where there is none */
	size_t count;
};

struct inherited_fds inherited_fds_get(void);

/* Closes the originals. What has been taken is a duplicate. */
void inherited_fds_done(struct inherited_fds *inherited);

/* Returns the listening socket of socket activation, or -1. */
int inherited_fds_take_socket(const struct inherited_fds *inherited);

/* Fills in those that have the set's layout. Returns how many the family has in the store, of any layout. */
size_t descriptor_store_take(const struct inherited_fds *inherited, const struct descriptor_set *set);

/* Closes the set, and removes its whole family from the store, where it would keep old hooks attached. */
void descriptor_store_clear(const struct inherited_fds *inherited, const struct descriptor_set *set);

/* Returns 0 or a negative errno. */
int descriptor_store_put(const struct descriptor_set *set);
