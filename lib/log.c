/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/log.h"

#include <stdarg.h>

#include "lib/text.h"

static log_sink current_sink = log_to_stderr;
static bool show_debug;

void log_show_debug(void)
{
	show_debug = true;
}

void log_set_sink(log_sink sink)
{
	current_sink = sink;
}

void log_to_stderr(int priority, const char *message)
{
	fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
	        priority == LOG_WARNING ? "warning: " : "", message);
}

void log_full(int priority, int error, const char *format, ...)
{
	char raw[8192], message[8192];
	int saved = errno;
	va_list arguments;

	if (priority == LOG_DEBUG && !show_debug)
		return;

	errno = abs(error);
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	text_sanitize_into(message, sizeof(message), raw);
	current_sink(priority, message);
	errno = saved;
}
