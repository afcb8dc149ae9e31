/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/varlink/call.h"

#define SERVICE "org.varlink.service"

static const struct varlink_interface service_interface;

uid_t varlink_caller_uid(const struct varlink_call *call)
{
	return call->uid;
}

uint64_t varlink_received_ns(const struct varlink_call *call)
{
	return call->received_ns;
}

static int send_message(struct varlink_call *call, const char *error, json_object *parameters, bool continues)
{
	_cleanup_json_ json_object *message = json_new_object();

	if (error)
		json_set_string(message, "error", error);
	json_set(message, "parameters", parameters ? json_object_get(parameters) : json_new_object());
	if (continues)
		json_set_bool(message, "continues", true);

	if (!continues) {
		call->open = false;
		call->gone = NULL;
	}
	if (!call->oneway && frame_put(&call->output, message) < 0)
		call->broken = true;
	if (call->output_added)
		call->output_added(call);
	return 0;
}

int varlink_reply(struct varlink_call *call, json_object *parameters)
{
	return send_message(call, NULL, parameters, false);
}

void varlink_drop_fd(struct varlink_call *call)
{
	if (TAKE_VALUE(call->has_fd, false))
		close(call->fd);
}

int varlink_reply_with_fd(struct varlink_call *call, json_object *parameters, int fd)
{
	call->fd = fd;
	call->has_fd = true;
	if (call->oneway)
		varlink_drop_fd(call);
	return varlink_reply(call, parameters);
}

int varlink_error(struct varlink_call *call, const char *name, json_object *parameters)
{
	return send_message(call, name, parameters, false);
}

int varlink_notify(struct varlink_call *call, json_object *parameters)
{
	if (frame_buffer_size(&call->output) >= VARLINK_PAGE_BYTES)
		return -ENOBUFS;
	return send_message(call, NULL, parameters, true);
}

void varlink_hold(struct varlink_call *call, void (*gone)(void *userdata), void *userdata)
{
	call->gone = gone;
	call->gone_userdata = userdata;
}

static int error_about(struct varlink_call *call, const char *error, const char *key, const char *text)
{
	_cleanup_json_ json_object *parameters = json_new_object();

	json_set_text(parameters, key, text);
	return varlink_error(call, error, parameters);
}

int varlink_invalid_parameter(struct varlink_call *call, const char *name)
{
	return error_about(call, SERVICE ".InvalidParameter", "parameter", name);
}

static void own_error(struct varlink_call *call, const char *error, json_object *parameters)
{
	char name[128];

	snprintf(name, sizeof(name), "%s.%s", call->service->entries[0].interface->name, error);
	varlink_error(call, name, parameters);
}

void varlink_refuse(struct varlink_call *call, const char *error, json_object *parameters)
{
	call->oneway = false;
	call->broken = true;
	own_error(call, error, parameters);
}

void varlink_bad_request(struct varlink_call *call, const char *reason)
{
	_cleanup_json_ json_object *parameters = json_new_object();

	json_set_string(parameters, "reason", reason);
	varlink_refuse(call, "BadRequest", parameters);
}

static const struct varlink_interface *find_interface(const struct varlink_service *service, const char *name,
                                                      void **ret_userdata)
{
	*ret_userdata = NULL;
	for (size_t i = 0; i < service->count; i++)
		if (streq(service->entries[i].interface->name, name)) {
			*ret_userdata = service->entries[i].userdata;
			return service->entries[i].interface;
		}
	return streq(name, SERVICE) ? &service_interface : NULL;
}

static int get_info(struct varlink_call *call, json_object *parameters, void *userdata)
{
	_cleanup_json_ json_object *reply = json_new_object();
	json_object *names;

	json_set_string(reply, "vendor", "The buildid-statd project");
	json_set_string(reply, "product", "buildid-statd");
	json_set_string(reply, "version", PROJECT_VERSION);
	json_set_string(reply, "url", "man:buildid-statd(8)");
	names = json_set_array(reply, "interfaces");
	for (size_t i = 0; i < call->service->count; i++)
		json_append(names, json_object_new_string(call->service->entries[i].interface->name));
	json_append(names, json_object_new_string(SERVICE));
	return varlink_reply(call, reply);
}

static int get_description(struct varlink_call *call, json_object *parameters, void *userdata)
{
	_cleanup_json_ json_object *reply = json_new_object();
	const struct varlink_interface *interface;
	const char *name;

	if (json_get_string(parameters, "interface", &name) < 0)
		return varlink_invalid_parameter(call, "interface");
	interface = find_interface(call->service, name, &userdata);
	if (!interface)
		return error_about(call, SERVICE ".InterfaceNotFound", "interface", name);
	json_set_string(reply, "description", interface->description);
	return varlink_reply(call, reply);
}

static const struct varlink_method service_methods[] = {
	{"GetInfo", get_info},
	{"GetInterfaceDescription", get_description, (const char *const[]){"interface", NULL}},
	{},
};

static const struct varlink_interface service_interface = {
	.name = SERVICE,
	.description = "interface " SERVICE "\n"
		       "method GetInfo() -> (vendor: string, product: string, version: string, url: string, "
		       "interfaces: []string)\n"
		       "method GetInterfaceDescription(interface: string) -> (description: string)\n"
		       "error InterfaceNotFound(interface: string)\n"
		       "error MethodNotFound(method: string)\n"
		       "error MethodNotImplemented(method: string)\n"
		       "error InvalidParameter(parameter: string)\n"
		       "error PermissionDenied()\n"
		       "error ExpectedMore()\n",
	.methods = service_methods,
};

static int invoke(struct varlink_call *call, const char *full_name, json_object *parameters, bool more)
{
	const char *dot = strrchr(full_name, '.'), *unknown;
	_cleanup_free_ char *interface_name = strndup(full_name, dot ? (size_t)(dot - full_name) : 0);
	const struct varlink_interface *interface;
	const struct varlink_method *method;
	void *userdata;

	if (!interface_name)
		return -ENOMEM;
	if (!dot)
		return varlink_invalid_parameter(call, "method");
	interface = find_interface(call->service, interface_name, &userdata);
	if (!interface)
		return error_about(call, SERVICE ".InterfaceNotFound", "interface", interface_name);

	for (method = interface->methods; method->name && !streq(method->name, dot + 1);)
		method++;
	if (!method->name)
		return error_about(call, SERVICE ".MethodNotFound", "method", full_name);
	unknown = json_unknown_key(parameters, method->parameters);
	if (unknown)
		return varlink_invalid_parameter(call, unknown);
	if (method->needs_more && (!more || call->oneway))
		return varlink_error(call, SERVICE ".ExpectedMore", NULL);
	return method->handler(call, parameters, userdata);
}

static const char *framing_problem(int error)
{
	switch (error) {
	case -EMSGSIZE:
		return "the request is longer than 65536 bytes";
	case -ELOOP:
		return "the request is nested deeper than 16 levels";
	case -EBADMSG:
		return "the request is not a JSON object";
	default:
		return strerror(-error);
	}
}

void varlink_dispatch(struct varlink_call *call, struct frame_buffer *input)
{
	_cleanup_json_ json_object *request = NULL, *empty = json_new_object();
	json_object *parameters = empty;
	const char *method;
	bool more = false;
	int r;

	r = frame_take(input, VARLINK_MAX_REQUEST_BYTES, &request);
	if (r < 0)
		varlink_bad_request(call, framing_problem(r));
	if (r <= 0)
		return;

	call->oneway = false;
	if (json_get_string(request, "method", &method) < 0 ||
	    json_get(request, "parameters", json_type_object, &parameters) == -EINVAL ||
	    json_get_bool(request, "more", &more) == -EINVAL ||
	    json_get_bool(request, "oneway", &call->oneway) == -EINVAL) {
		varlink_bad_request(call, "the request has no method, or a member of the wrong type");
		return;
	}

	call->open = true;
	r = invoke(call, method, parameters, more);
	if (r < 0 && call->open) {
		json_set_string(empty, "reason", strerror(-r));
		own_error(call, "Failed", empty);
	}
}
