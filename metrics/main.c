/* SPDX-License-Identifier: GPL-2.0-only */
/* Serves the daemon's totals to Prometheus, on a socket from systemd or at the address that it is given. */
#include <getopt.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "include/protocol.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/varlink/query.h"
#include "metrics/prometheus.h"

#define EXIT_USAGE 2
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 10U
/* Half of Prometheus's default patience, so that it hears of a daemon that hangs. */
#define DAEMON_PATIENCE_MS 5000

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned int code, const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
	                        "text/plain; version=0.0.4; charset=utf-8");
	if (code == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, code, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result serve(void *socket_path, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *upload, size_t *upload_size,
                             void **request_state)
{
	_cleanup_json_ json_object *status = NULL;
	_cleanup_free_ char *text = NULL;

	if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
	if (!streq(url, "/metrics"))
		return respond(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");

	/* A failure is logged, and shows as buildid_statd_up 0. */
	daemon_get_status(socket_path, DAEMON_PATIENCE_MS, &status);
	text = prometheus_format(status);
	return text ? respond(connection, MHD_HTTP_OK, text) : MHD_NO;
}

static int listen_on(const char *host, const char *port)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
	                               .ai_socktype = SOCK_STREAM};
	_cleanup_(freeaddrinfop) struct addrinfo *address = NULL;
	_cleanup_close_ int fd = -1;

	if (getaddrinfo(host, port, &hints, &address) != 0)
		return -EINVAL;
	fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0)
		return -errno;
	if (address->ai_family == AF_INET6 &&
	    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) < 0)
		return -errno;
	if (bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return TAKE_FD(fd);
}

/* `text` is IPV4:PORT, [IPV6]:PORT, or :PORT for every address. Returns -EINVAL for anything else. */
static int listen_as_written(const char *text)
{
	const char *colon = strrchr(text, ':');
	_cleanup_free_ char *host = NULL;
	uint64_t port;
	int fd;

	if (!colon || parse_u64(colon + 1, 1, UINT16_MAX, &port) < 0)
		return -EINVAL;
	if (colon == text) {
		fd = listen_on("::", colon + 1);
		return fd == -EAFNOSUPPORT ? listen_on("0.0.0.0", colon + 1) : fd;
	}
	if (text[0] == '[' && colon[-1] == ']')
		host = strndup(text + 1, (size_t)(colon - text) - 2);
	else
		host = strndup(text, (size_t)(colon - text));
	return host ? listen_on(host, colon + 1) : -ENOMEM;
}

static int open_listener(const char *address)
{
	int fd;

	if (!address) {
		if (sd_listen_fds(true) == 1 &&
		    sd_is_socket(SD_LISTEN_FDS_START, AF_UNSPEC, SOCK_STREAM, true) > 0)
			return SD_LISTEN_FDS_START;
		return log_error_errno(EINVAL,
		                       "Needs --listen, or one listening socket from systemd. Start it with "
		                       "'systemctl start buildid-statd-metrics.socket'.");
	}
	fd = listen_as_written(address);
	if (fd == -EINVAL)
		return log_error_errno(fd,
		                       "Bad value '%s' for --listen: expected a numeric address and a port, "
		                       "such as 127.0.0.1:19747, [::1]:19747 or :19747.",
		                       address);
	return fd < 0 ? log_error_errno(fd, "Cannot listen on %s: %m", address) : fd;
}

static int run(char *socket_path, const char *address)
{
	struct MHD_Daemon *server;
	int fd = open_listener(address);

	if (fd < 0)
		return fd;
	server = MHD_start_daemon(MHD_USE_AUTO, 0, NULL, NULL, serve, socket_path, MHD_OPTION_LISTEN_SOCKET,
	                          fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
	                          MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server)
		return log_error_errno(EIO, "Cannot start the HTTP server");
	while (MHD_run_wait(server, -1) == MHD_YES)
		;
	MHD_stop_daemon(server);
	return log_error_errno(EIO, "The HTTP server failed");
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{"socket", required_argument, NULL, 's'},
		{"listen", required_argument, NULL, 'l'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{},
	};
	char *socket_path = STATS_SOCKET;
	const char *address = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) == 's' || option == 'l')
		if (option == 's')
			socket_path = optarg;
		else
			address = optarg;

	if (option == 'h') {
		puts("Usage: buildid-statd-metrics [--socket=PATH] [--listen=[ADDRESS]:PORT]\n\n"
		     "Serve /metrics at that address, or else on the socket of buildid-statd-metrics.socket.");
		return EXIT_SUCCESS;
	}
	if (option == 'V') {
		puts("buildid-statd-metrics " PROJECT_VERSION);
		return EXIT_SUCCESS;
	}
	if (option >= 0 || optind < argc) {
		log_error("Wrong usage. See 'buildid-statd-metrics --help'.");
		return EXIT_USAGE;
	}
	return run(socket_path, address) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
