/* SPDX-License-Identifier: GPL-2.0-only */
/* replay-print FILE...: prints each sample that the replay hands on as a line of JSON. */
#include "lib/json.h"
#include "profile/recording/jits.h"
#include "profile/recording/replay.h"
#include "profile/recording/series.h"

static void add_frame(json_object *frames, const struct frame *frame)
{
	json_object *object = json_append_object(frames), *owners = json_set_array(object, "jits");

	json_set_u64(object, "address", frame->address);
	json_set_u64(object, "offset", frame->offset);
	json_set_bool(object, "is_return", frame->is_return);
	json_set_text(object, "path", frame->mapping ? frame->mapping->path : NULL);
	for (const struct mapping *owner = frame->mapping; owner && owner->jit; owner = owner->jit->parent) {
		json_object *jit = json_append_object(owners);

		json_set_u64(jit, "pid", owner->pid);
		json_set_u64(jit, "began", owner->jit->began);
		json_set_u64(jit, "ended", owner->jit->ended);
		json_set_u64(jit, "superseded", owner->jit->superseded);
	}
}

static int print_sample(const struct replay_sample *sample, void *userdata)
{
	const struct recording *recording = userdata;
	_cleanup_json_ json_object *object = json_new_object();
	json_object *frames = json_set_array(object, "frames"),
		    *registers = json_set_array(object, "registers");
	char stack[2 * 16 + 1];

	json_set_u64(object, "pid", sample->pid);
	json_set_u64(object, "tid", sample->tid);
	json_set_u64(object, "time", sample->time);
	json_set_u64(object, "period", sample->period);
	json_set_text(object, "event", recording->perfdata->events.list[sample->event].name);
	json_set_text(object, "comm", sample->comm);
	json_set_text(object, "process_comm", sample->process_comm);
	for (size_t i = 0; i < sample->n_frames; i++)
		add_frame(frames, &sample->frames[i]);
	for (int i = 0; sample->user.abi != 0 && i < __builtin_popcountll(sample->user.mask); i++)
		json_object_array_add(registers, json_object_new_uint64(sample->user.registers[i]));
	json_set_u64(object, "stack_size", sample->user.stack_size);
	json_set_string(object, "stack",
	                hex_encode(sample->user.stack, MIN(sample->user.stack_size, 16), stack));
	puts(json_format(object));
	return 0;
}

int main(int argc, char **argv)
{
	for (ssize_t i = 1, n; i < argc; i += n) {
		_cleanup_(recording_close) struct recording recording = RECORDING_INIT;
		_cleanup_(scan_done) struct scan scan = {.recording = &recording, .depth = SCAN_CODE};
		const struct replay_consumer consumer = {
			.sample = print_sample, .userdata = &recording, .wants_user_state = true};

		if (recording_open(&recording, argv[i]) < 0)
			return EXIT_FAILURE;
		n = series_extend(&recording, argv + i, (size_t)(argc - i));
		if (n < 0 || scan_run(&scan) < 0 || jits_find(&scan) < 0 || replay_run(&scan, &consumer) < 0)
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
