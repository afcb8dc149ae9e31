/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps the hook for BPF stacks and its model in systemd's descriptor store. They are stored apart from the
 * other counters, so that each survives a change of the other's code or settings.
 */
#pragma once

#include "bpf/stack-loader.h"
#include "daemon/shared/descriptor-store.h"
#include "daemon/stacks/model.h"

enum {
	FD_STACK_MEMORY = STACK_HOOK_FD_COUNT,
	STACK_FD_COUNT,
};

struct saved_stacks {
	int fds[STACK_FD_COUNT];
	/* Shared memory behind FD_STACK_MEMORY. NULL if stacks are not counted. */
	struct stack_memory {
		struct stack_hook_info info;
		struct stack_model model;
	} * memory;
};

/* Takes over what the last daemon left, or attaches afresh. Returns 0, or an error that `problem` explains.
 */
int stack_handover_begin(struct saved_stacks *saved, struct inherited_fds *inherited, bool wanted,
                         struct problem *problem);
void stack_handover_done(struct saved_stacks *saved);
