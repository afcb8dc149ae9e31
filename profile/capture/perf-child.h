/* SPDX-License-Identifier: GPL-2.0-only */
/* `perf record` as our child. While it runs, the signals that are meant for it go to it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct perf_child {
	pid_t pid;
	bool ended;
	int status; /* as from waitpid(), once it has ended */
	sigset_t signals, signals_before;
};

/* Returns 0, or perf's exit status after saying that the user may not record. */
int perf_check_rights(void);

/* `arguments` ends with NULL. If `output_fd` is not negative, it becomes perf's standard output. Logs its
 * error. */
int perf_child_start(struct perf_child *child, const char *output, int output_fd, char *const *arguments);

/* Returns true once perf has ended. A negative `timeout_ms` waits for that. */
bool perf_child_wait(struct perf_child *child, int timeout_ms);

/* Gives perf's exit status, or dies of the signal that perf died of. */
int perf_child_pass_on_status(const struct perf_child *child);
