/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>

#include "cli/list-verb.h"
#include "cli/show/output.h"
#include "cli/show/render.h"
#include "cli/verb.h"
#include "include/protocol.h"
#include "lib/log.h"
#include "lib/member.h"
#include "lib/varlink/query.h"

#define METHOD STATS_INTERFACE ".Watch"
/* How soon `watch | head -1` ends on a quiet machine. */
#define READER_CHECK_MS 1000

static void print_reply(json_object *reply)
{
	json_object *record = member_of_type(reply, "record", json_type_object);
	json_object *stack = member_of_type(reply, "stack", json_type_object);
	uint64_t skipped = member_u64(reply, "skipped");

	if (skipped > 0 && arg_json)
		printf("{\"skipped\":%" PRIu64 "}\n", skipped);
	else if (skipped > 0)
		printf("Skipped %" PRIu64 " that came too fast. The counts include them.\n", skipped);

	if (record && arg_json)
		puts(json_format(record));
	else if (record)
		render_watch_record(record, stdout);

	if (stack && arg_json)
		printf("{\"stack\":%s}\n", json_format(stack));
	else if (stack)
		render_watch_stack(stack, stdout);
}

static int follow(struct varlink_client *client)
{
	for (bool begun = false;;) {
		_cleanup_json_ json_object *reply = NULL;
		int r = daemon_receive(client, METHOD, begun ? READER_CHECK_MS : DAEMON_TIMEOUT_MS, &reply);

		if (r == -ETIMEDOUT && !begun)
			return log_error_errno(r, "The daemon did not answer");
		if (r == -ETIMEDOUT && output_is_closed(stdout))
			return 0;
		if (r == -ETIMEDOUT)
			continue;
		if (r < 0)
			return r;

		if (!begun)
			log_info("Watching for records without a build ID.");
		begun = true;
		print_reply(reply);
		/* main() reports a failed write. */
		if (fflush(stdout) != 0 || r == 0)
			return 0;
	}
}

static int run(int argc, char **argv)
{
	_cleanup_client_ struct varlink_client *client = NULL;
	_cleanup_json_ json_object *parameters = NULL;
	int r;

	r = parse_filter(argc, argv, true, &parameters);
	if (r != 0)
		return r;
	r = daemon_connect(arg_socket, &client);
	if (r < 0)
		return r;
	json_set_bool(parameters, "stacks", true);
	r = daemon_send(client, METHOD, parameters, true);
	return r < 0 ? r : follow(client);
}

const struct verb verb_watch = {
	.name = "watch",
	.summary = "Print faults and missing IDs as they happen",
	.help = PID_FILTER_HELP FILTER_HELP,
	.run = run,
};
