/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Talks to buildid-statd. These log their errors; varlink_connect() and varlink_call() are the silent
 * way. The socket may be anybody's, so every string in a reply is made harmless before it is handed on.
 */
#pragma once

#include "lib/varlink/client.h"

#define DAEMON_TIMEOUT_MS 30000
#define _cleanup_client_ _cleanup_(varlink_client_freep)

/* With no daemon there, the message says how to start one. */
int daemon_connect(const char *socket_path, struct varlink_client **ret);

/* `method` has the interface in front. `parameters` may be NULL, and stays the caller's. */
int daemon_call(struct varlink_client *client, const char *method, json_object *parameters,
                json_object **ret);

/* Connects, and calls GetStatus. A reply without the totals is an error. */
int daemon_get_status(const char *socket_path, int timeout_ms, json_object **ret);

/* The two halves of a call. See varlink_send() and varlink_receive(); -ETIMEDOUT is returned silently. */
int daemon_send(struct varlink_client *client, const char *method, json_object *parameters, bool more);
int daemon_receive(struct varlink_client *client, const char *method, int timeout_ms, json_object **ret);

/* `row` is valid until the handler returns. A negative errno, which it has logged, ends the walk. */
typedef int (*row_handler)(json_object *row, void *userdata);

/* Hands on each object of the array `key`, page after page. Sets "after" in `parameters`, if given. */
int daemon_list(struct varlink_client *client, const char *method, json_object *parameters, const char *key,
                row_handler handler, void *userdata);
