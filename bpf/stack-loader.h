/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads and attaches the hook for BPF stacks. The result is only descriptors, as with the other programs. */
#pragma once

#include <stdint.h>

#include "bpf/probe.h"

enum stack_fd {
	FD_STACK_MAILBOX,
	FD_STACK_BELL,
	FD_STACK_PROGRAM,
	FD_STACK_LINK,
	STACK_HOOK_FD_COUNT,
};

struct stack_hook_info {
	/* Before 6.12 the kernel's parser reads only a file's first page. */
	bool parser_reads_any_page;
};

/* Returns 0, or a negative errno that `problem` explains. Then each descriptor is -1. */
int stack_hook_attach(int fds[STACK_HOOK_FD_COUNT], struct stack_hook_info *ret, struct problem *problem);
void stack_hook_close(int fds[STACK_HOOK_FD_COUNT]);

/* Differs between builds that cannot share the hook and its maps. */
uint64_t stack_hook_fingerprint(void);
