/* SPDX-License-Identifier: GPL-2.0-only */
/* A client's bytes, through the framing, the dispatch, the filters and the views. */
#include "daemon/counters/view.h"
#include "lib/varlink/call.h"

#define VIEWER 1000
#define SECRET "not-the-viewers"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int list(struct varlink_call *call, json_object *parameters, void *model)
{
	static const list_view views[] = {view_events, view_files, view_cgroups};
	_cleanup_json_ json_object *reply = json_new_object();
	_cleanup_(filter_done) struct filter filter = {};
	const char *after = NULL;

	if (filter_parse(parameters, varlink_caller_uid(call), &filter) < 0)
		return varlink_invalid_parameter(call, "filter");
	json_get_string(parameters, "after", &after);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		views[i](model, &filter, after, reply);
	if (strstr(json_format(reply), SECRET))
		abort();
	return varlink_reply(call, reply);
}

static void add_rows(struct model *model, uint32_t uid, const char *name)
{
	struct sighting_note note = {.key = {.version.id.inode = 1, .cgroup_id = uid, .uid = uid}, .pid = 1};
	struct event_slot slot = {.counts = {.pid = 1, .uid = uid}, .cgroup_id = uid};
	struct sighting *sighting;
	struct event *event;

	snprintf(note.path, sizeof(note.path), "%s", name);
	snprintf(slot.comm, sizeof(slot.comm), "%s", name);
	if (model_apply_slot(model, uid, &slot, 0, &event) < 0 || model_describe(model, &note, &sighting) < 0)
		abort();
	sighting->counts.missing = sighting->cgroup->missing = 1;
	sighting->cgroup->path = strdup(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct varlink_method methods[] = {
		{"List", list, (const char *const[]){"filter", "after", NULL}}, {}};
	const struct varlink_interface interface = {"a.b", "", methods};
	struct model model;
	const struct varlink_service service = {1, {{&interface, &model}}};
	struct varlink_call call = {.service = &service, .uid = VIEWER};
	struct frame_buffer input = {};
	size_t step = size % 61 + 1;

	model_init(&model);
	add_rows(&model, 0, SECRET);
	add_rows(&model, VIEWER, "/a/b.service");

	for (size_t at = 0; at < size && !call.broken; at += step) {
		frame_buffer_append(&input, data + at, MIN(step, size - at));
		while (!call.broken && frame_is_complete(&input))
			varlink_dispatch(&call, &input);
	}
	/* Whatever came in, only well-formed replies go out. */
	while (frame_buffer_size(&call.output) > 0) {
		_cleanup_json_ json_object *reply = NULL;

		if (frame_take(&call.output, SIZE_MAX, &reply) != 1)
			abort();
	}
	frame_buffer_clear(&input);
	model_done(&model);
	return 0;
}
