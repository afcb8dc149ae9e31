/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/list-verb.h"

#include "cli/verb.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/varlink/query.h"

enum {
	OPTION_PID = 0x100,
	OPTION_CGROUP,
	OPTION_FAULTS,
};

int parse_filter(int argc, char **argv, bool takes_pid, json_object **ret_parameters)
{
	static const struct option options[] = {
		{"pid", required_argument, NULL, OPTION_PID},
		{"cgroup", required_argument, NULL, OPTION_CGROUP},
		{"faults", no_argument, NULL, OPTION_FAULTS},
		{},
	};
	_cleanup_json_ json_object *parameters = json_new_object();
	json_object *filter = json_set_object(parameters, "filter");
	uint64_t pid;
	int option;

	while ((option = verb_getopt(argc, argv, NULL, takes_pid ? options : options + 1)) >= 0) {
		if (option == OPTION_PID) {
			if (parse_u64(optarg, 1, INT32_MAX, &pid) < 0)
				return usage_error("--pid takes a process ID, not '%s'", optarg);
			json_set_u64(filter, "pid", pid);
		} else if (option == OPTION_CGROUP) {
			/* Not escaped: the daemon takes a name both as it is and as we print it. */
			_cleanup_free_ char *name = text_sanitize(optarg);

			if (!name)
				return log_oom();
			if (!*name)
				return usage_error("--cgroup takes a cgroup path, a unit or a container ID");
			json_set_string(filter, "cgroup", name);
		} else if (option == OPTION_FAULTS) {
			json_set_bool(filter, "only_faults", true);
		}
	}
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);
	*ret_parameters = TAKE_PTR(parameters);
	return 0;
}

int run_list_verb(int argc, char **argv)
{
	const struct list_verb *verb = current_verb->details;
	_cleanup_(listing_clear) struct listing listing = {};
	_cleanup_client_ struct varlink_client *client = NULL;
	_cleanup_json_ json_object *parameters = NULL;
	int r;

	r = parse_filter(argc, argv, verb->takes_pid, &parameters);
	if (r != 0)
		return r;
	r = daemon_connect(arg_socket, &client);
	if (r < 0)
		return r;
	r = daemon_list(client, verb->method, parameters, verb->key, listing_add, &listing);
	if (r < 0)
		return r;

	verb->sort(&listing);
	if (arg_json)
		listing_print_json(&listing, verb->key, stdout);
	else if (listing.count > 0)
		return verb->render(&listing, stdout);
	else
		printf("No %s to show.\n", verb->key);
	return 0;
}
