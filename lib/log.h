/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <syslog.h>

#include "lib/macro.h"

/* Messages are made one line of harmless text first, so a raw path may go into any of them. */
typedef void (*log_sink)(int priority, const char *message);

/* The default sink writes "program: message" to standard error. */
void log_set_sink(log_sink sink);
void log_to_stderr(int priority, const char *message);

/* Debug messages are dropped until this is called. */
void log_show_debug(void);

/* %m stands for `error`, which may have either sign. */
void log_full(int priority, int error, const char *format, ...) _printf_(3, 4);

/* Never 0, so that a caller cannot take a failure for a success. */
static inline int negative_errno(int error)
{
	return error < 0 ? error : error > 0 ? -error : -EIO;
}

#define log_full_errno(priority, error, ...) \
	({ \
		int error_ = (error); \
		log_full(priority, error_, __VA_ARGS__); \
		negative_errno(error_); \
	})

#define log_debug(...) log_full(LOG_DEBUG, 0, __VA_ARGS__)
#define log_info(...) log_full(LOG_INFO, 0, __VA_ARGS__)
#define log_warning(...) log_full(LOG_WARNING, 0, __VA_ARGS__)
#define log_error(...) log_full(LOG_ERR, 0, __VA_ARGS__)

/* These return the error, negative. */
#define log_debug_errno(error, ...) log_full_errno(LOG_DEBUG, error, __VA_ARGS__)
#define log_warning_errno(error, ...) log_full_errno(LOG_WARNING, error, __VA_ARGS__)
#define log_error_errno(error, ...) log_full_errno(LOG_ERR, error, __VA_ARGS__)
#define log_oom() log_error_errno(ENOMEM, "Out of memory")
