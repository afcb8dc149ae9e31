/* SPDX-License-Identifier: GPL-2.0-only */
/* The methods of io.buildid.Stats. */
#pragma once

#include <sys/utsname.h>

#include "daemon/watch.h"

/* Their userdata. */
struct stats_service {
	struct utsname system;
	const struct saved *saved;
	struct model *model;
	struct collector *collector;
	struct recovery *recovery;
	struct vault *vault; /* NULL if it is off */
	const struct stack_view *stacks;
	struct watch watch;
};

extern const struct varlink_interface stats_interface;
