/* SPDX-License-Identifier: GPL-2.0-only */
/* A blocking Varlink client. Every function returns its error silently. */
#pragma once

#include "lib/json.h"

struct varlink_client;

int varlink_connect(const char *path, struct varlink_client **ret);
void varlink_client_free(struct varlink_client *client);
DEFINE_CLEANUP(struct varlink_client *, varlink_client_free)

/* `method` has the interface in front. `parameters` may be NULL, and stays the caller's. */
int varlink_send(struct varlink_client *client, const char *method, json_object *parameters, bool more);

/*
 * Gives the next reply's parameters. Returns 1 if more follow, 0 after the last, -ETIMEDOUT,
 * -ECONNRESET, -EBADMSG, or -EREMOTE for an error reply. A negative `timeout_ms` waits for ever.
 */
int varlink_receive(struct varlink_client *client, int timeout_ms, json_object **ret);

/* One request and its reply, within 30 seconds. */
int varlink_call(struct varlink_client *client, const char *method, json_object *parameters,
                 json_object **ret);

/* Returns the descriptor that came with the last reply, which is now the caller's, or -ENOENT. */
int varlink_take_fd(struct varlink_client *client);

/* Describes an error of the functions above; for -EREMOTE, its name and parameters. */
const char *varlink_strerror(const struct varlink_client *client, int error);
