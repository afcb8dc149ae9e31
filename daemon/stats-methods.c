/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stats-methods.h"

#include "daemon/counters/view.h"
#include "daemon/labels/surroundings.h"
#include "daemon/vault/methods.h"
#include "include/protocol.h"

#include "include/stats-description.h"
#include "lib/boot.h"

static int method_get_status(struct varlink_call *call, json_object *parameters, void *userdata)
{
	_cleanup_json_ json_object *reply = json_new_object();
	struct stats_service *service = userdata;
	const struct saved_state *state = &service->saved->state;
	int r = collector_sync(service->collector, varlink_received_ns(call));

	if (r < 0)
		return r;
	json_set_string(reply, "version", PROJECT_VERSION);
	json_set_text(reply, "kernel", service->system.release);
	json_set_string(reply, "boot_id", ID128_TO_HEX(boot_id_current()));
	json_set_string(reply, "source", source_name(state->info.source));
	json_set_string(reply, "source_reason", state->info.source_reason.text);
	json_set_bool(reply, "cgroup_v1_only", surroundings_lack_cgroup_v2());
	json_set_text(reply, "ledger_error", recovery_ledger_problem(service->recovery));
	json_set_u64(reply, "since_usec", state->since_usec);
	json_set_u64(reply, "recursion_misses", collector_recursion_misses(service->collector));
	vault_set_status_json(service->vault, reply);
	view_status(service->model, varlink_caller_uid(call), reply);
	r = stack_view_status(service->stacks, reply);
	if (r < 0)
		return r;
	return varlink_reply(call, reply);
}

static int list(struct varlink_call *call, json_object *parameters, struct stats_service *service,
                list_view view)
{
	_cleanup_json_ json_object *reply = json_new_object();
	_cleanup_(filter_done) struct filter filter = {};
	const char *after = NULL;
	int r;

	r = filter_parse(parameters, varlink_caller_uid(call), &filter);
	if (r == -EINVAL || (view == view_cgroups && filter.pid))
		return varlink_invalid_parameter(call, "filter");
	if (json_get_string(parameters, "after", &after) == -EINVAL)
		return varlink_invalid_parameter(call, "after");
	/* The later pages are at least as current as the first. */
	if (r == 0 && !after)
		r = collector_sync(service->collector, varlink_received_ns(call));
	if (r < 0)
		return r;

	if (view(service->model, &filter, after, reply) < 0)
		return varlink_invalid_parameter(call, "after");
	return varlink_reply(call, reply);
}

static int method_list_events(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return list(call, parameters, userdata, view_events);
}

static int method_list_files(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return list(call, parameters, userdata, view_files);
}

static int method_list_cgroups(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return list(call, parameters, userdata, view_cgroups);
}

static int method_list_stack_files(struct varlink_call *call, json_object *parameters, void *userdata)
{
	_cleanup_json_ json_object *reply = json_new_object();
	_cleanup_(filter_done) struct filter filter = {};
	const struct stats_service *service = userdata;
	const char *after = NULL;
	int r = filter_parse(parameters, varlink_caller_uid(call), &filter);

	if (r < 0)
		return r == -EINVAL ? varlink_invalid_parameter(call, "filter") : r;
	if (json_get_string(parameters, "after", &after) == -EINVAL ||
	    stack_view_files(service->stacks, &filter, after, reply) < 0)
		return varlink_invalid_parameter(call, "after");
	return varlink_reply(call, reply);
}

static int method_watch(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return watch_add(&((struct stats_service *)userdata)->watch, call, parameters);
}

static const char *const list_parameters[] = {"filter", "after", NULL};
static const char *const watch_parameters[] = {"filter", "stacks", NULL};

static const struct varlink_method methods[] = {
	{"GetStatus", method_get_status},
	{"ListEvents", method_list_events, list_parameters},
	{"ListFiles", method_list_files, list_parameters},
	{"ListCgroups", method_list_cgroups, list_parameters},
	{"ListStackFiles", method_list_stack_files, list_parameters},
	{"Watch", method_watch, watch_parameters, .needs_more = true},
	{},
};

const struct varlink_interface stats_interface = {
	.name = STATS_INTERFACE,
	.description = STATS_DESCRIPTION,
	.methods = methods,
};
