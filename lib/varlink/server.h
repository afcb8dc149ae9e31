/* SPDX-License-Identifier: GPL-2.0-only */
/* A Varlink server on sd-event that never waits for a client. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/varlink/call.h"

struct varlink_server;

struct varlink_limits {
	unsigned int connections;
	unsigned int connections_per_user; /* root is exempt */
	uint64_t timeout_usec;             /* to finish a request, or to take a reply */
};

/* Takes over `listen_fd`. Refusals and failures are sent as errors of the first interface added. */
int varlink_server_new(sd_event *event, int listen_fd, const struct varlink_limits *limits,
                       struct varlink_server **ret);
int varlink_server_add(struct varlink_server *server, const struct varlink_interface *interface,
                       void *userdata);
void varlink_server_free(struct varlink_server *server);
