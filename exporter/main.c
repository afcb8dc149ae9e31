/* SPDX-License-Identifier: GPL-2.0-only */
/* Serves the daemon's totals to Prometheus on a listening socket that systemd hands in. */
#include <getopt.h>
#include <microhttpd.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "exporter/prometheus.h"
#include "include/protocol.h"
#include "lib/log.h"
#include "lib/varlink/query.h"

#define EXIT_USAGE 2
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 10U
/* Half of Prometheus's default patience, so that it hears of a daemon that hangs. */
#define DAEMON_PATIENCE_MS 5000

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

static int run(char *socket_path)
{
	struct MHD_Daemon *server;

	if (sd_listen_fds(true) != 1 || sd_is_socket(SD_LISTEN_FDS_START, AF_UNSPEC, SOCK_STREAM, true) <= 0)
		return log_error_errno(EINVAL, "Needs one listening socket from systemd. Start it with "
		                               "'systemctl start buildid-statd-metrics.socket'.");

	server = MHD_start_daemon(MHD_USE_AUTO, 0, NULL, NULL, serve, socket_path, MHD_OPTION_LISTEN_SOCKET,
	                          SD_LISTEN_FDS_START, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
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
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{},
	};
	char *socket_path = STATS_SOCKET;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) == 's')
		socket_path = optarg;

	if (option == 'h') {
		puts("Usage: buildid-statd-metrics [--socket=PATH]\n\n"
		     "Serve /metrics on the socket of buildid-statd-metrics.socket.");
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
	return run(socket_path) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
