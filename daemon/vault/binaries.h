/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings the binaries that recorders see to the store, each with its separate debug file. */
#pragma once

#include "daemon/vault/intake.h"

struct vault_binaries;

/* Returns NULL when out of memory. */
struct vault_binaries *vault_binaries_new(struct vault_intake *intake);

/* Call it after the thread has ended. */
void vault_binaries_free(struct vault_binaries *binaries);

/* It counts as waiting since `due_ns`. Returns false if there was no room even to note the loss. */
bool vault_binaries_add(struct vault_binaries *binaries, const struct vault_binary_note *note,
                        uint64_t due_ns);

/* Looks for the file of an entry that the store has no good copy of. */
void vault_binaries_add_again(struct vault_binaries *binaries, const struct store_entry *entry);

/* Counts, up to `enough`, those of the user's recorders that were waiting by then. Root's are everyone's. */
size_t vault_binaries_pending(const struct vault_binaries *binaries, uint32_t uid, uint64_t by_ns,
                              size_t enough);

/* A sweep can wait, unlike the kernel. */
bool vault_binaries_want_sweep(const struct vault_binaries *binaries);
