/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/varlink/server.h"

#include "lib/descriptors.h"
#include "lib/varlink/address.h"
#include "lib/varlink/share.h"

#define ACCEPTS_PER_SECOND 4096

struct connection {
	struct varlink_call call; /* first, so that one stands for the other */
	struct varlink_server *server;
	TAILQ_ENTRY(connection) by_activity;
	int fd;
	sd_event_source *io;
	sd_event_source *resume; /* after a method has added output */
	struct ticket ticket;
	sd_event_source *deadline;
	struct frame_buffer input;
	bool input_ended;
};

struct varlink_server {
	sd_event *event;
	sd_event_source *listener;
	sd_event_source *turn;
	struct shares shares;
	struct varlink_limits limits;
	struct varlink_service service;
	TAILQ_HEAD(, connection) connections;
	unsigned int count;
};

static void connection_free(struct connection *connection)
{
	if (connection->call.gone)
		connection->call.gone(connection->call.gone_userdata);
	TAILQ_REMOVE(&connection->server->connections, connection, by_activity);
	connection->server->count--;
	sd_event_source_disable_unref(connection->io);
	sd_event_source_disable_unref(connection->resume);
	sd_event_source_disable_unref(connection->deadline);
	shares_dequeue(&connection->ticket);
	varlink_drop_fd(&connection->call);
	close(connection->fd);
	frame_buffer_clear(&connection->input);
	frame_buffer_clear(&connection->call.output);
	free(connection);
}

static void flush(struct connection *connection)
{
	struct frame_buffer *output = &connection->call.output;
	int sent;

	if (frame_buffer_size(output) == 0)
		return;
	sent = send_with_fds(connection->fd, output->data + output->start, frame_buffer_size(output),
	                     &connection->call.fd, connection->call.has_fd, 0);
	if (sent < 0) {
		connection->call.broken |= sent != -EAGAIN;
		return;
	}
	frame_buffer_drop(output, (size_t)sent);
	varlink_drop_fd(&connection->call);
}

static bool is_busy(const struct connection *connection)
{
	return connection->call.open || frame_buffer_size(&connection->call.output) > 0;
}

static bool has_request(const struct connection *connection)
{
	return frame_is_complete(&connection->input) ||
	       frame_buffer_size(&connection->input) > VARLINK_MAX_REQUEST_BYTES;
}

/* The clock starts at a request's first byte, and more bytes do not set it back. */
static void set_deadline(struct connection *connection, bool waiting_for_client)
{
	if (!waiting_for_client) {
		sd_event_source_set_enabled(connection->deadline, SD_EVENT_OFF);
	} else if (sd_event_source_get_enabled(connection->deadline, NULL) == 0) {
		sd_event_source_set_time_relative(connection->deadline,
		                                  connection->server->limits.timeout_usec);
		sd_event_source_set_enabled(connection->deadline, SD_EVENT_ONESHOT);
	}
}

/* Sets the server's timer to when the next request may be served. */
static void schedule(struct varlink_server *server)
{
	int64_t due;

	if (!shares_next(&server->shares, now_ns(CLOCK_MONOTONIC), &due))
		return;
	sd_event_source_set_time(server->turn, (uint64_t)MAX(due, 0) / NS_PER_USEC + 1);
	sd_event_source_set_enabled(server->turn, SD_EVENT_ONESHOT);
}

/* Decides what to wait for next. Nothing is read while a reply is owed, which bounds the memory. */
static int advance(struct connection *connection)
{
	bool unsent, partial, reading;

	flush(connection);
	unsent = frame_buffer_size(&connection->call.output) > 0;
	reading = !is_busy(connection) && !has_request(connection);
	partial = reading && frame_buffer_size(&connection->input) > 0;

	if (partial && connection->input_ended && !connection->call.broken) {
		varlink_bad_request(&connection->call, "the request ends without a NUL");
		flush(connection);
	}
	if (!is_busy(connection) && !reading) {
		connection->call.broken |= shares_enqueue(&connection->server->shares, &connection->ticket,
		                                          connection->call.uid) < 0;
		schedule(connection->server);
	}
	if (connection->call.broken || (reading && connection->input_ended)) {
		connection_free(connection);
		return 0;
	}

	sd_event_source_set_io_events(connection->io, unsent ? EPOLLOUT : reading ? EPOLLIN : 0);

	set_deadline(connection, partial || (unsent && !connection->call.open));
	return 0;
}

static void on_output_added(struct varlink_call *call)
{
	struct connection *connection = (struct connection *)call;

	if (frame_buffer_size(&call->output) >= VARLINK_PAGE_BYTES)
		flush(connection);
	sd_event_source_set_enabled(connection->resume, SD_EVENT_ONESHOT);
}

static int on_resume(sd_event_source *source, void *connection)
{
	return advance(connection);
}

static void serve(struct connection *connection, int64_t now)
{
	struct varlink_server *server = connection->server;
	struct account *account = connection->ticket.account;
	int64_t cpu_before = now_ns(CLOCK_THREAD_CPUTIME_ID);

	shares_dequeue(&connection->ticket);
	TAILQ_REMOVE(&server->connections, connection, by_activity);
	TAILQ_INSERT_TAIL(&server->connections, connection, by_activity);
	varlink_dispatch(&connection->call, &connection->input);
	shares_charge(account, now, now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	sd_event_source_set_enabled(connection->resume, SD_EVENT_OFF);
	advance(connection);
}

/* One request a turn for all clients together, so that the daemon's own work never waits behind a crowd. */
static int on_turn(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct varlink_server *server = userdata;
	int64_t now = now_ns(CLOCK_MONOTONIC), due;
	struct ticket *ticket = shares_next(&server->shares, now, &due);

	if (ticket && due <= now)
		serve(ticket->owner, now);
	schedule(server);
	return 0;
}

static void receive(struct connection *connection)
{
	char chunk[16384];
	ssize_t size = recv(connection->fd, chunk, sizeof(chunk), 0);

	connection->call.received_ns = now_ns(CLOCK_MONOTONIC);
	if (size == 0)
		connection->input_ended = true;
	else if (size < 0 ? errno != EAGAIN
	                  : frame_buffer_append(&connection->input, chunk, (size_t)size) < 0)
		connection->call.broken = true;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct connection *connection = userdata;

	if (events & (EPOLLHUP | EPOLLERR))
		connection->call.broken = true;
	else if (events & EPOLLIN)
		receive(connection);
	return advance(connection);
}

static int on_deadline(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct connection *connection = userdata;

	/* If it is we who were held up, the rest of the request is waiting. */
	if (!is_busy(connection)) {
		size_t before;

		do {
			before = frame_buffer_size(&connection->input);
			receive(connection);
		} while (!has_request(connection) && frame_buffer_size(&connection->input) > before);
		if (!has_request(connection))
			varlink_bad_request(&connection->call, "the request was not finished in time");
	} else {
		flush(connection);
		connection->call.broken |= is_busy(connection);
	}
	return advance(connection);
}

static void refuse(struct connection *connection, unsigned int limit)
{
	_cleanup_json_ json_object *parameters = json_new_object();

	json_set_u64(parameters, "limit", limit);
	varlink_refuse(&connection->call, "TooManyConnections", parameters);
	advance(connection);
}

/* When all places are taken, the longest idle one goes: a user with many UIDs cannot lock others out. */
static void admit(struct connection *newcomer)
{
	struct varlink_server *server = newcomer->server;
	struct connection *connection, *idlest = NULL;
	unsigned int same_user = 0;

	TAILQ_FOREACH(connection, &server->connections, by_activity) {
		same_user += connection->call.uid == newcomer->call.uid;
		if (!idlest && connection->call.uid != 0)
			idlest = connection;
	}
	if (newcomer->call.uid != 0 && same_user > server->limits.connections_per_user)
		refuse(newcomer, server->limits.connections_per_user);
	else if (server->count > server->limits.connections)
		refuse(idlest ?: newcomer, server->limits.connections);
}

static int on_accept(sd_event_source *source, int listen_fd, uint32_t events, void *userdata)
{
	_cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct varlink_server *server = userdata;
	struct connection *connection;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return 0;
	connection = malloc(sizeof(*connection));
	if (!connection)
		return 0;
	*connection = (struct connection){
		.call = {.service = &server->service, .uid = peer.uid, .output_added = on_output_added},
		.server = server,
		.ticket.owner = connection,
		.fd = TAKE_FD(fd),
	};
	TAILQ_INSERT_TAIL(&server->connections, connection, by_activity);
	server->count++;

	if (sd_event_add_io(server->event, &connection->io, connection->fd, EPOLLIN, on_io, connection) < 0 ||
	    sd_event_add_defer(server->event, &connection->resume, on_resume, connection) < 0 ||
	    sd_event_add_time(server->event, &connection->deadline, CLOCK_MONOTONIC, UINT64_MAX, 0,
	                      on_deadline, connection) < 0) {
		connection_free(connection);
		return 0;
	}
	sd_event_source_set_enabled(connection->resume, SD_EVENT_OFF);
	set_deadline(connection, false);
	admit(connection);
	return 0;
}

int varlink_server_new(sd_event *event, int listen_fd, const struct varlink_limits *limits,
                       struct varlink_server **ret)
{
	_cleanup_free_ struct varlink_server *server = calloc(1, sizeof(*server));
	_cleanup_close_ int fd = listen_fd;
	int r;

	if (!server)
		return -ENOMEM;
	server->event = event;
	server->limits = *limits;
	TAILQ_INIT(&server->connections);

	r = sd_event_add_time(event, &server->turn, CLOCK_MONOTONIC, UINT64_MAX, 1, on_turn, server);
	if (r >= 0)
		r = sd_event_add_io(event, &server->listener, fd, EPOLLIN, on_accept, server);
	if (r < 0) {
		sd_event_source_disable_unref(server->turn);
		return r;
	}
	sd_event_source_set_io_fd_own(server->listener, true);
	TAKE_FD(fd);
	/* Also keeps a failing accept() from spinning. */
	sd_event_source_set_ratelimit(server->listener, USEC_PER_SECOND / 8, ACCEPTS_PER_SECOND / 8);
	*ret = TAKE_PTR(server);
	return 0;
}

int varlink_server_add(struct varlink_server *server, const struct varlink_interface *interface,
                       void *userdata)
{
	struct varlink_service *service = &server->service;

	if (service->count == ARRAY_SIZE(service->entries))
		return -E2BIG;
	service->entries[service->count].interface = interface;
	service->entries[service->count++].userdata = userdata;
	return 0;
}

void varlink_server_free(struct varlink_server *server)
{
	if (!server)
		return;
	while (!TAILQ_EMPTY(&server->connections))
		connection_free(TAILQ_FIRST(&server->connections));
	sd_event_source_disable_unref(server->listener);
	sd_event_source_disable_unref(server->turn);
	shares_done(&server->shares);
	free(server);
}
