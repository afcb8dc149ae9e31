/* SPDX-License-Identifier: GPL-2.0-only */
/* What the running kernel offers, by its BTF. */
#pragma once

#include <stdbool.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct kernel_features {
	const char *parser; /* the function that perf calls */
	int parser_id;      /* BTF IDs; 0 for a function that is not there */
	int rdonly_cast_id;
	bool direct_calls; /* ftrace can call a BPF trampoline */
	bool kernel_counter;
};

/* One sentence with the cause and the cure. */
struct problem {
	char text[512];
};

int problem_set(struct problem *problem, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

int probe_kernel(struct kernel_features *ret, struct problem *problem);
int probe_rights(struct problem *problem);
