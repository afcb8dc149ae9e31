/* SPDX-License-Identifier: GPL-2.0-only */
/* One request to a Varlink server: the method that handles it, and its replies. */
#pragma once

#include <sys/types.h>

#include "lib/varlink/frame.h"

#define VARLINK_MAX_REQUEST_BYTES (64U << 10)
/* Methods cut their lists into pages of about this size. */
#define VARLINK_PAGE_BYTES (48U << 10)

struct varlink_call;

struct varlink_method {
	const char *name; /* without the interface */
	/*
	 * `parameters` is an object, valid until it returns. The method answers, or calls varlink_hold() to
	 * answer later. A negative errno is sent to the client as a failure.
	 */
	int (*handler)(struct varlink_call *call, json_object *parameters, void *userdata);
	const char *const *parameters; /* the names it takes, ended by NULL; any other is refused */
	bool needs_more;
};

struct varlink_interface {
	const char *name;
	const char *description;              /* in Varlink's interface language */
	const struct varlink_method *methods; /* ended by an empty one */
};

uid_t varlink_caller_uid(const struct varlink_call *call);

/* CLOCK_MONOTONIC time at which the request was complete. */
uint64_t varlink_received_ns(const struct varlink_call *call);

/* These three end the call. `parameters` may be NULL, and stays the caller's. */
int varlink_reply(struct varlink_call *call, json_object *parameters);
int varlink_error(struct varlink_call *call, const char *name, json_object *parameters);
int varlink_invalid_parameter(struct varlink_call *call, const char *name);

/* The same as varlink_reply(), and the client gets `fd` with the reply. Takes over `fd`. */
int varlink_reply_with_fd(struct varlink_call *call, json_object *parameters, int fd);

/* One reply of several. Gives -ENOBUFS, and sends nothing, while the client lags a page behind. */
int varlink_notify(struct varlink_call *call, json_object *parameters);

/* Keeps the call open. If the client leaves before it ends, `gone` is called and the call is void. */
void varlink_hold(struct varlink_call *call, void (*gone)(void *userdata), void *userdata);

/* The rest is for the server's connections. */

#define VARLINK_MAX_INTERFACES 8

struct varlink_service {
	size_t count;
	struct {
		const struct varlink_interface *interface;
		void *userdata;
	} entries[VARLINK_MAX_INTERFACES];
};

/* A connection's current call. */
struct varlink_call {
	const struct varlink_service *service;
	uid_t uid;
	uint64_t received_ns;
	struct frame_buffer output;
	bool has_fd;
	int fd;    /* goes out with the next byte of the output */
	bool open; /* not answered yet */
	bool oneway;
	bool broken; /* hang up once the output is sent */
	void (*gone)(void *userdata);
	void *gone_userdata;
	/* Told of new output. It may send some, and must not free the call. */
	void (*output_added)(struct varlink_call *call);
};

/* Handles the first request in `input`, if it is complete or already too long. */
void varlink_dispatch(struct varlink_call *call, struct frame_buffer *input);

/* Closes the descriptor of a reply, if there is one. */
void varlink_drop_fd(struct varlink_call *call);

/* Sends one of the first interface's errors, and marks the connection as broken. */
void varlink_refuse(struct varlink_call *call, const char *error, json_object *parameters);
void varlink_bad_request(struct varlink_call *call, const char *reason);
