/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the processes that make code at run time, and brings their maps and jitdumps to the store. */
#pragma once

#include "daemon/vault/intake.h"

/* It starts as all zeros but for `intake`. */
struct vault_jits {
	struct vault_intake *intake;
	LIST_HEAD(, followed_jit) all;
	size_t count;
};

/* The note is of anonymous code, or of a jitdump. Following a process twice does nothing. */
void vault_jits_follow(struct vault_jits *jits, const struct vault_binary_note *note);

/* These copy the files as they stand now. Root stands for every user. The second then lets go of them. */
void vault_jits_copy(struct vault_jits *jits, uint32_t uid, uint64_t due_ns);
void vault_jits_end(struct vault_jits *jits, uint64_t recorder);

/* The next copy is made even if the file has not changed. */
void vault_jits_forget_copies(struct vault_jits *jits);

/* Counts the copies that the user's recorders were owed by then. Root's are everyone's. */
size_t vault_jits_pending(const struct vault_jits *jits, uint32_t uid, uint64_t by_ns);

/* Call it after the thread has ended. */
void vault_jits_done(struct vault_jits *jits);
