/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/output.h"

#include <poll.h>

#include "lib/macro.h"

bool output_wants_colour(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	if (no_colour && *no_colour)
		return false;
	return isatty(fileno(out)) && terminal && !streq(terminal, "dumb");
}

bool output_is_closed(FILE *out)
{
	struct pollfd state = {.fd = fileno(out)};

	return poll(&state, 1, 0) > 0 && (state.revents & (POLLERR | POLLHUP));
}
