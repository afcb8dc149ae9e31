/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps the copies on the disk and their rows in step. All but copies_check() and copies_tell() are for an
 * open transaction. Errors are returned silently.
 */
#pragma once

#include "daemon/vault/index.h"

/* Returns a descriptor of a copy that has its hash, -EBADMSG if it is damaged or gone, or an error. */
int copies_check(struct store *store, const struct content_hash *hash);

/* Removes a copy for which copies_check() has given -EBADMSG, and asks for its files to be copied again. */
int copies_drop_damaged(struct store *store, const struct content_hash *hash);

/* Unlinks the copies that the index has let go, counts them, and brings the usage up to date. */
int copies_remove_doomed(struct store *store, enum removal why);

/* Sums up in the journal what was removed since the last time. */
void copies_tell(struct store *store);

int copies_measure(struct store *store);

/* Marks the copies that may have changed, so that they are checked. */
int copies_mark_doubtful(struct store *store);

/* Gives each copy that the index does not know a row of root's, with what the copy itself shows. */
int copies_adopt(struct store *store);
