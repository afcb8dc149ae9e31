/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/list-verb.h"

#include "cli/show/render.h"
#include "cli/verb.h"
#include "include/protocol.h"
#include "lib/log.h"
#include "lib/member.h"
#include "lib/text.h"
#include "lib/varlink/query.h"

enum {
	OPTION_PID = 0x100,
	OPTION_CGROUP,
	OPTION_FAULTS,
	OPTION_ALL,
};

/* --all is an option only if `ret_all` is given. */
static int parse_options(int argc, char **argv, bool takes_pid, bool *ret_all, json_object **ret_parameters)
{
	const struct option options[] = {
		{"pid", required_argument, NULL, OPTION_PID},
		{"cgroup", required_argument, NULL, OPTION_CGROUP},
		{"faults", no_argument, NULL, OPTION_FAULTS},
		{ret_all ? "all" : NULL, no_argument, NULL, OPTION_ALL},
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
				return usage_error(
					"--cgroup takes a cgroup path, a unit, a container ID or a pod");
			json_set_string(filter, "cgroup", name);
		} else if (option == OPTION_FAULTS) {
			json_set_bool(filter, "only_faults", true);
		} else if (option == OPTION_ALL && ret_all) {
			*ret_all = true;
		}
	}
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);
	*ret_parameters = TAKE_PTR(parameters);
	return 0;
}

int parse_filter(int argc, char **argv, bool takes_pid, json_object **ret_parameters)
{
	return parse_options(argc, argv, takes_pid, NULL, ret_parameters);
}

static int list_stack_files(struct varlink_client *client, json_object *parameters, struct listing *files)
{
	int r;

	json_object_object_del(parameters, "after");
	r = daemon_list(client, STATS_INTERFACE ".ListStackFiles", parameters, "stack_files", listing_add,
	                files);
	listing_sort_worst_first(files);
	return r;
}

static void print_json(const char *key, const struct listing *listing, const struct listing *stack_files)
{
	putchar('{');
	listing_print_json(listing, key, stdout);
	if (stack_files->count > 0) {
		putchar(',');
		listing_print_json(stack_files, "stack_files", stdout);
	}
	puts("}");
}

static int print_table(const struct list_verb *verb, struct listing *listing, bool all)
{
	size_t hidden = verb->hide && !all ? verb->hide(listing) : 0;
	int r = 0;

	if (listing->count > 0)
		r = verb->render(listing, stdout);
	else
		printf("No %s to show.\n", verb->key);
	if (r == 0 && hidden > 0) {
		fflush(stdout);
		log_info("Left out %zu that counted nothing. See --all.", hidden);
	}
	return r;
}

int run_list_verb(int argc, char **argv)
{
	const struct list_verb *verb = current_verb->details;
	_cleanup_(listing_clear) struct listing listing = {};
	_cleanup_(listing_clear) struct listing stack_files = {};
	_cleanup_client_ struct varlink_client *client = NULL;
	_cleanup_json_ json_object *parameters = NULL;
	bool all = false;
	int r;

	r = parse_options(argc, argv, verb->takes_pid, verb->hide ? &all : NULL, &parameters);
	if (r != 0)
		return r;
	r = daemon_connect(arg_socket, &client);
	if (r < 0)
		return r;
	r = daemon_list(client, verb->method, parameters, verb->key, listing_add, &listing);
	if (r < 0)
		return r;

	verb->sort(&listing);
	r = verb->with_stack_files ? list_stack_files(client, parameters, &stack_files) : 0;
	if (r < 0)
		return r;

	if (arg_json) {
		print_json(verb->key, &listing, &stack_files);
		return 0;
	}
	if (stack_files.count == 0)
		return print_table(verb, &listing, all);
	if (listing.count > 0) {
		r = print_table(verb, &listing, all);
		if (r < 0)
			return r;
		putchar('\n');
	}
	return render_stack_files(&stack_files, stdout);
}
