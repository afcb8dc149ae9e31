/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/varlink/client.h"

#include <poll.h>

#include "lib/descriptors.h"
#include "lib/varlink/address.h"
#include "lib/varlink/frame.h"

#define TIMEOUT_SECONDS 30
#define MAX_REPLY_BYTES (16U << 20)

struct varlink_client {
	int fd;
	int received_fd;
	struct frame_buffer input;
	char error[512];
};

int varlink_connect(const char *path, struct varlink_client **ret)
{
	const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
	_cleanup_close_ int fd = -1;
	struct sockaddr_un address;
	int r;

	r = unix_address(path, &address);
	if (r < 0)
		return r;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;

	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->fd = TAKE_FD(fd);
	(*ret)->received_fd = -1;
	return 0;
}

void varlink_client_free(struct varlink_client *client)
{
	if (!client)
		return;
	close(client->fd);
	closep(&client->received_fd);
	frame_buffer_clear(&client->input);
	free(client);
}

int varlink_send(struct varlink_client *client, const char *method, json_object *parameters, bool more)
{
	_cleanup_json_ json_object *request = json_new_object();
	const char *text;

	closep(&(int){TAKE_FD(client->received_fd)});
	json_set_string(request, "method", method);
	if (parameters)
		json_set(request, "parameters", json_object_get(parameters));
	if (more)
		json_set_bool(request, "more", true);

	text = json_format(request);
	for (size_t left = strlen(text) + 1; left > 0;) {
		ssize_t sent = send(client->fd, text, left, MSG_NOSIGNAL);

		if (sent < 0 && errno == EINTR)
			continue;
		/* A server that hung up may have said why: let the caller read it. */
		if (sent < 0)
			return errno == EPIPE ? 0 : errno == EAGAIN ? -ETIMEDOUT : -errno;
		text += sent;
		left -= (size_t)sent;
	}
	return 0;
}

static int read_more(struct varlink_client *client, int timeout_ms)
{
	struct pollfd readable = {.fd = client->fd, .events = POLLIN};
	char chunk[65536];
	ssize_t size;
	int fd, r;

	r = poll(&readable, 1, timeout_ms);
	if (r <= 0)
		return r == 0 ? -ETIMEDOUT : errno == EINTR ? 0 : -errno;
	size = receive_with_fds(client->fd, chunk, sizeof(chunk), &fd, 1, 0);
	if (size <= 0)
		return size == 0 ? -ECONNRESET : (int)size;
	if (fd >= 0) {
		closep(&client->received_fd);
		client->received_fd = fd;
	}
	return frame_buffer_append(&client->input, chunk, (size_t)size);
}

int varlink_receive(struct varlink_client *client, int timeout_ms, json_object **ret)
{
	_cleanup_json_ json_object *reply = NULL;
	json_object *parameters = NULL;
	bool continues = false;
	const char *error;
	int r;

	while ((r = frame_take(&client->input, MAX_REPLY_BYTES, &reply)) == 0) {
		r = read_more(client, timeout_ms);
		if (r < 0)
			return r;
	}
	if (r < 0)
		return r == -ENOMEM ? r : -EBADMSG;
	if (json_get(reply, "parameters", json_type_object, &parameters) == -EINVAL)
		return -EBADMSG;

	if (json_get_string(reply, "error", &error) == 0) {
		snprintf(client->error, sizeof(client->error), "%s %s", error,
		         parameters ? json_format(parameters) : "{}");
		return -EREMOTE;
	}
	json_get_bool(reply, "continues", &continues);
	*ret = parameters ? json_object_get(parameters) : json_new_object();
	return continues;
}

int varlink_call(struct varlink_client *client, const char *method, json_object *parameters,
                 json_object **ret)
{
	int r = varlink_send(client, method, parameters, false);

	return r < 0 ? r : varlink_receive(client, TIMEOUT_SECONDS * 1000, ret);
}

int varlink_take_fd(struct varlink_client *client)
{
	return client->received_fd < 0 ? -ENOENT : TAKE_FD(client->received_fd);
}

const char *varlink_strerror(const struct varlink_client *client, int error)
{
	return error == -EREMOTE ? client->error : strerror(-error);
}
