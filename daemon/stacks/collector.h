/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries the hook's samples of failed frames through the holder and into the model. */
#pragma once

#include <systemd/sd-event.h>

#include "bpf/stack-loader.h"
#include "daemon/stacks/model.h"

struct stack_collector;

struct stack_collector_config {
	const int *fds; /* by enum stack_fd */
	struct stack_model *model;
	struct hold_settings settings;
	/* Everything is let go once no profiler has asked for IDs for this long. */
	uint64_t idle_seconds;

	void (*tell)(void *userdata, const struct stack_file *file, enum stack_news news);
	void *userdata;
};

struct stack_counts {
	struct stack_totals totals;
	uint64_t skipped; /* stacks that the kernel did not show the hook */
	uint32_t held;
};

/* Also holds again what the model says was held. Returns 0, or an error that it has logged. */
int stack_collector_new(sd_event *event, const struct stack_collector_config *config,
                        struct stack_collector **ret);
void stack_collector_free(struct stack_collector *collector);

/* Returns 0 or a negative errno. */
int stack_collector_read(const struct stack_collector *collector, struct stack_counts *ret);
