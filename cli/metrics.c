/* SPDX-License-Identifier: GPL-2.0-only */
#include <sys/stat.h>

#include "cli/verb.h"
#include "lib/log.h"
#include "lib/staging.h"
#include "lib/varlink/query.h"
#include "metrics/prometheus.h"

static int write_metrics(const char *path, const char *text)
{
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	mode_t mask = umask(0);
	int r;

	umask(mask);
	r = staging_open(&staging, path, false);
	if (r < 0)
		return r;
	if (dprintf(staging.fd, "%s", text) < 0 || fchmod(staging.fd, 0666 & ~mask) < 0)
		return -errno;
	return staging_commit(&staging, true);
}

static int replace_file(const char *path, const char *text)
{
	struct stat old;
	int r;

	if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
		return log_error_errno(EINVAL, "Will not replace %s, which is not a regular file", path);
	r = write_metrics(path, text);
	return r < 0 ? log_error_errno(r, "Cannot write %s: %m", path) : 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'}, {}};
	_cleanup_json_ json_object *status = NULL;
	_cleanup_free_ char *text = NULL;
	const char *output = NULL;
	int r;

	while (verb_getopt(argc, argv, "o:", options) >= 0)
		output = optarg;
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);
	if (output && !*output)
		return usage_error("--output takes a file name");
	if (arg_json)
		return usage_error("Metrics have no JSON form; 'status --json' has the same numbers");

	/* A file is replaced even then, or its old numbers would hide that the daemon is gone. */
	r = daemon_get_status(arg_socket, DAEMON_TIMEOUT_MS, &status);
	if (r < 0 && !output)
		return r;
	text = prometheus_format(status);
	if (!text)
		return log_oom();
	if (output)
		return replace_file(output, text) ?: r;
	fputs(text, stdout);
	return 0;
}

const struct verb verb_metrics = {
	.name = "metrics",
	.summary = "Print the totals in Prometheus's text format",
	.help = "  -o, --output=FILE    Replace FILE atomically, for node_exporter's textfile collector\n",
	.run = run,
};
