/* SPDX-License-Identifier: GPL-2.0-only */
/* Connects the parts that count BPF stacks. Where the kernel cannot be hooked, they are left out. */
#pragma once

#include "daemon/journal/journal.h"
#include "daemon/shared/settings.h"
#include "daemon/stacks/handover.h"
#include "daemon/watch.h"

struct stacks {
	struct saved_stacks saved;
	struct stack_view view;
	struct journal *journal;
	struct watch *watch;
};

/* A failure only shows in the view. */
void stacks_attach(struct stacks *stacks, const struct settings *settings, struct inherited_fds *inherited);

/* Returns 0, or an error that it has logged. */
int stacks_start(struct stacks *stacks, sd_event *event, const struct settings *settings,
                 struct journal *journal, struct watch *watch);

void stacks_done(struct stacks *stacks);
