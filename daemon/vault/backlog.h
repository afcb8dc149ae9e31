/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Holds the notes that the vault has not finished with, so that the next daemon carries on with them. They
 * are in a memfd, which never makes the loop wait, and which the descriptor store keeps through a crash. A
 * daemon that is stopped also leaves them in a file, since systemd then empties the store.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BACKLOG_NO_SLOT 0

struct vault_backlog {
	int fd; /* not its own; -1 if nothing is kept */
	uint32_t n_slots;
	uint32_t *free_slots;
	size_t n_free, free_room;
};

/* Returns a new, empty memfd, or a negative errno. */
int vault_backlog_create(void);

/* Takes up the notes in `fd`, or else those in the directory's file. Notes of another boot are dropped. */
void vault_backlog_open(struct vault_backlog *backlog, int fd, const char *directory);

/* Writes the directory's file, if there are notes. Removing one afterwards does nothing. */
void vault_backlog_close(struct vault_backlog *backlog, const char *directory);

/* A note begins with its `kind`. These fail silently, which only costs the note at a restart. */
uint32_t vault_backlog_add(struct vault_backlog *backlog, const void *note, size_t size);
void vault_backlog_update(const struct vault_backlog *backlog, uint32_t slot, const void *note, size_t size);
void vault_backlog_remove(struct vault_backlog *backlog, uint32_t slot);

/* Hands over each note that was taken up, those of events first, and then removes it. Zeros follow a note. */
void vault_backlog_replay(struct vault_backlog *backlog, void (*take)(void *userdata, const void *note),
                          void *userdata);
