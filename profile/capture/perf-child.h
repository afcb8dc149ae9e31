/* SPDX-License-Identifier: GPL-2.0-only */
/* `perf record` as our child. While it runs, the signals that are meant for it go to it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct perf_child {
	pid_t pid;
	int signal_fd; /* readable when perf_child_has_ended() has something to do */
	int status;    /* as from waitpid(), once it has ended */
	sigset_t signals_before;
};

/* Returns 0, or perf's exit status after saying that the user may not record. */
int perf_check_rights(void);

/* `arguments` ends with NULL. An `output_fd` other than -1 becomes perf's stdout. Logs its error. */
int perf_child_start(struct perf_child *child, const char *output, int output_fd, char *const *arguments);

/* Passes on the signals that have come. It must not be called again once it has returned true. */
bool perf_child_has_ended(struct perf_child *child);

/* Gives perf's exit status, or dies of the signal that perf died of. */
int perf_child_pass_on_status(const struct perf_child *child);

/* Returns the exit status that a shell would give, should the signal not end us. */
int die_of_signal(int number);
