/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/varlink/query.h"

#include <json-c/json_visit.h>

#include "include/protocol.h"
#include "lib/log.h"
#include "lib/text.h"

int daemon_connect(const char *socket_path, struct varlink_client **ret)
{
	int r = varlink_connect(socket_path, ret);

	if (r == -ENOENT || r == -ECONNREFUSED)
		return log_error_errno(
			r, "No daemon listens on %s. Start one with 'systemctl start buildid-statd'.",
			socket_path);
	return r < 0 ? log_error_errno(r, "Cannot connect to %s: %m", socket_path) : 0;
}

static int sanitize_member(json_object *value, int flags, json_object *parent, const char *key, size_t *index,
                           void *userdata)
{
	_cleanup_free_ char *clean_key = key ? text_sanitize(key) : NULL, *clean = NULL;

	if (key && (!clean_key || !streq(key, clean_key)))
		return JSON_C_VISIT_RETURN_ERROR;
	if (!json_object_is_type(value, json_type_string))
		return JSON_C_VISIT_RETURN_CONTINUE;

	clean = text_sanitize(json_object_get_string(value));
	if (!clean || (!streq(clean, json_object_get_string(value)) && !json_object_set_string(value, clean)))
		return JSON_C_VISIT_RETURN_ERROR;
	return JSON_C_VISIT_RETURN_CONTINUE;
}

/* `result` and `reply` are those of varlink_receive(). */
static int accept_reply(const struct varlink_client *client, const char *method, int result,
                        json_object *reply, json_object **ret)
{
	if (result >= 0 && json_c_visit(reply, 0, sanitize_member, NULL) < 0)
		result = -EBADMSG;
	if (result == -ECONNRESET)
		return log_error_errno(
			result, "The daemon closed the connection. See 'journalctl -u buildid-statd'.");
	if (result < 0)
		return log_error_errno(result, "%s failed: %s", method, varlink_strerror(client, result));
	*ret = json_object_get(reply);
	return result;
}

int daemon_call(struct varlink_client *client, const char *method, json_object *parameters, json_object **ret)
{
	_cleanup_json_ json_object *reply = NULL;
	int r = varlink_call(client, method, parameters, &reply);

	return accept_reply(client, method, r, reply, ret);
}

int daemon_send(struct varlink_client *client, const char *method, json_object *parameters, bool more)
{
	int r = varlink_send(client, method, parameters, more);

	return r < 0 ? accept_reply(client, method, r, NULL, NULL) : 0;
}

int daemon_receive(struct varlink_client *client, const char *method, int timeout_ms, json_object **ret)
{
	_cleanup_json_ json_object *reply = NULL;
	int r = varlink_receive(client, timeout_ms, &reply);

	return r == -ETIMEDOUT ? r : accept_reply(client, method, r, reply, ret);
}

int daemon_get_status(const char *socket_path, int timeout_ms, json_object **ret)
{
	static const char method[] = STATS_INTERFACE ".GetStatus";
	_cleanup_client_ struct varlink_client *client = NULL;
	_cleanup_json_ json_object *status = NULL;
	json_object *totals;
	int r;

	r = daemon_connect(socket_path, &client);
	if (r < 0)
		return r;
	r = daemon_send(client, method, NULL, false);
	if (r < 0)
		return r;
	r = daemon_receive(client, method, timeout_ms, &status);
	if (r == -ETIMEDOUT)
		return log_error_errno(r, "The daemon did not answer within %d seconds", timeout_ms / 1000);
	if (r < 0)
		return r;
	if (json_get(status, "totals", json_type_object, &totals) < 0)
		return log_error_errno(EBADMSG, "The reply to %s has no totals", method);
	*ret = TAKE_PTR(status);
	return 0;
}

static int walk_page(json_object *page, const char *method, const char *key, row_handler handler,
                     void *userdata)
{
	json_object *rows;

	if (json_get(page, key, json_type_array, &rows) < 0)
		return log_error_errno(EBADMSG, "The reply to %s has no list '%s'", method, key);
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		json_object *row = json_object_array_get_idx(rows, i);
		int r;

		if (!json_object_is_type(row, json_type_object))
			return log_error_errno(EBADMSG, "The reply to %s has a row that is no object",
			                       method);
		r = handler(row, userdata);
		if (r < 0)
			return r;
	}
	return 0;
}

int daemon_list(struct varlink_client *client, const char *method, json_object *parameters, const char *key,
                row_handler handler, void *userdata)
{
	_cleanup_json_ json_object *request = parameters ? json_object_get(parameters) : json_new_object();

	for (;;) {
		_cleanup_json_ json_object *page = NULL;
		const char *after = NULL, *next = NULL;
		int r;

		r = daemon_call(client, method, request, &page);
		if (r < 0)
			return r;
		r = walk_page(page, method, key, handler, userdata);
		if (r < 0)
			return r;

		r = json_get_string(page, "next", &next);
		if (r == -ENOENT)
			return 0;
		if (r < 0 || (json_get_string(request, "after", &after) == 0 && streq(after, next)))
			return log_error_errno(EBADMSG, "The reply to %s does not lead to a next page",
			                       method);
		json_set_string(request, "after", next);
	}
}
