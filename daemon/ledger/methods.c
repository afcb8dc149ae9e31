/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/methods.h"

#include <inttypes.h>

#include "daemon/ledger/recovery.h"
#include "include/ledger-description.h"
#include "include/protocol.h"
#include "lib/text.h"

static void reply_with_page(struct varlink_call *call, enum ledger_list list, const struct ledger_page *page)
{
	_cleanup_json_ json_object *reply = json_new_object();
	json_object *rows = json_set_array(reply, list == LEDGER_SPANS ? "spans" : "sightings");
	char next[64];

	for (size_t i = 0; i < page->n_rows; i++)
		json_append(rows, list == LEDGER_SPANS ? ledger_span_to_json(&page->spans[i])
		                                       : ledger_row_to_json(&page->rows[i]));
	snprintf(next, sizeof(next), "%" PRIu64 ".%" PRIu64, page->next.event_id, page->next.row);
	json_set_string(reply, "next", page->n_rows == LEDGER_PAGE_ROWS ? next : NULL);
	varlink_reply(call, reply);
}

static void reply_with_failure(struct varlink_call *call, int error)
{
	_cleanup_json_ json_object *parameters = json_new_object();
	const char *reason = "The ledger cannot be read";

	if (error == -EUCLEAN)
		reason = "The ledger was corrupt and has been set aside";
	else if (error == -ESHUTDOWN)
		reason = "The daemon is stopping";
	json_set_string(parameters, "reason", reason);
	varlink_error(call, STATS_INTERFACE ".Failed", parameters);
}

static void on_answer(void *call, const struct ledger_query *query, int error, const struct ledger_page *page)
{
	if (page)
		reply_with_page(call, query->list, page);
	else
		reply_with_failure(call, error);
}

static void on_client_gone(void *question)
{
	question_free(question);
}

static int parse_cursor(const char *text, struct ledger_cursor *ret)
{
	char event[48], *row;

	if ((size_t)snprintf(event, sizeof(event), "%s", text) >= sizeof(event))
		return -EINVAL;
	row = strchr(event, '.');
	if (!row)
		return -EINVAL;
	*row++ = '\0';
	if (parse_u64(event, 0, INT64_MAX, &ret->event_id) < 0)
		return -EINVAL;
	return parse_u64(row, 0, INT64_MAX, &ret->row);
}

static bool get_event(json_object *parameters, const char *name, uint64_t *value)
{
	int r = json_get_u64(parameters, name, value);

	return r == -ENOENT || (r >= 0 && *value <= INT64_MAX);
}

static int list(struct recovery *recovery, struct varlink_call *call, json_object *parameters,
                enum ledger_list which)
{
	struct ledger_query query = {
		.list = which, .uid = varlink_caller_uid(call), .last_event_id = INT64_MAX};
	const char *after = NULL;
	struct question *question;

	if (!get_event(parameters, "first_event", &query.after.event_id))
		return varlink_invalid_parameter(call, "first_event");
	if (!get_event(parameters, "last_event", &query.last_event_id))
		return varlink_invalid_parameter(call, "last_event");
	if (json_get_string(parameters, "after", &after) == -EINVAL ||
	    (after && parse_cursor(after, &query.after) < 0))
		return varlink_invalid_parameter(call, "after");

	question = recovery_ask(recovery, &query, which == LEDGER_SIGHTINGS && !after, on_answer, call);
	if (!question)
		return -ENOMEM;
	varlink_hold(call, on_client_gone, question);
	return 0;
}

static int list_sightings(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return list(userdata, call, parameters, LEDGER_SIGHTINGS);
}

static int list_spans(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return list(userdata, call, parameters, LEDGER_SPANS);
}

const struct varlink_interface ledger_interface = {
	.name = LEDGER_INTERFACE,
	.description = LEDGER_DESCRIPTION,
	.methods =
		(const struct varlink_method[]){
			{"ListSightings", list_sightings,
                         (const char *const[]){"first_event", "last_event", "after", NULL}},
			{"ListSpans", list_spans, (const char *const[]){"after", NULL}},
			{},
		},
};
