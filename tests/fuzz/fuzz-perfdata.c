/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads any bytes as a recording. If that works, replays and repairs them, and reads the result. Opens no
 * recorded path.
 */
#include <sys/mman.h>

#include "profile/recording/hits.h"
#include "profile/recording/jits.h"
#include "profile/recording/perfdata/write-mmap.h"
#include "profile/recording/perfdata/writer.h"
#include "profile/repair/id-table.h"

#define STATS "buildidctl-stats:v1 fixed=1"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct reading {
	struct recording recording;
	struct scan scan;
};

static void reading_done(struct reading *reading)
{
	scan_done(&reading->scan);
	recording_close(&reading->recording);
}

static bool read_all(struct reading *reading, int fd, enum scan_depth depth)
{
	reading->recording.quiet = true;
	reading->scan = (struct scan){.recording = &reading->recording, .depth = depth};
	return recording_adopt(&reading->recording, fd, "input") >= 0 && scan_run(&reading->scan) >= 0;
}

static const struct build_id any_id = {BUILD_ID_MAX, {1, 2, 3}};

static int add_id(const struct record *record, const struct record_output *output, void *userdata)
{
	struct perfdata *perfdata = userdata;
	uint8_t repaired[RECORD_MAX];
	struct mmap mmap;

	if (!record_is_mmap(record) || mmap_parse(perfdata, output->part, record, &mmap) < 0 ||
	    !mmap_kind_has_id(mmap.kind) || mmap.id.size > 0)
		return record_output_put(output, record->bytes);
	mmap_write_changed(perfdata->order, record, &mmap, &any_id, mmap.pid % 2 ? "/other" : NULL, repaired);
	return record_output_put(output, repaired);
}

static void look_up_all(const struct reading *input)
{
	_cleanup_(id_table_done) struct id_table table = {};
	struct build_id id;

	if (id_table_init(&table, input->recording.perfdata) < 0)
		abort();
	for (size_t i = 0; i < input->scan.n_mappings; i++)
		id_table_find(&table, input->scan.mappings[i], &id);
	stats_get_module(&input->recording.perfdata->stats, "ext4", &id);
}

static void update_table(struct reading *input)
{
	for (size_t i = 0; i < input->scan.n_mappings; i++)
		if (i % 4 != 3)
			input->scan.mappings[i]->id = any_id;
	if (jits_find(&input->scan) < 0 || hits_count(&input->scan) < 0 || id_table_update(&input->scan) < 0)
		abort();
}

/* Touches all that a sample points at, for the sanitizers. */
static int check_sample(const struct replay_sample *sample, void *userdata)
{
	const struct scan *scan = userdata;
	volatile uint64_t sum = strlen(scan->recording->perfdata->events.list[sample->event].name);

	if (sample->n_frames == 0 || sample->n_frames > FRAMES_MAX || strlen(sample->comm ?: "") >= COMM_SIZE)
		abort();
	for (size_t i = 0; i < sample->n_frames; i++) {
		const struct mapping *mapping = sample->frames[i].mapping;

		if (mapping && mapping->kind == MMAP_ANONYMOUS && !mapping->jit)
			abort();
		for (size_t n = 0; mapping && mapping->jit; mapping = mapping->jit->parent)
			if (n++ > scan->n_jits)
				abort();
	}
	if (sample->user.abi != 0 && sample->user.mask != 0)
		sum += sample->user.registers[__builtin_popcountll(sample->user.mask) - 1];
	if (sample->user.stack_size > 0)
		sum += sample->user.stack[sample->user.stack_size - 1];
	return replay_locate(sample, sum).address == sum ? 0 : -EINVAL;
}

static void check_replay(struct reading *input)
{
	const struct replay_consumer consumer = {
		.sample = check_sample, .userdata = &input->scan, .wants_user_state = true};
	uint64_t counted = 0;

	if (replay_run(&input->scan, &consumer) < 0)
		abort();
	for (size_t i = 0; i < input->scan.n_mappings; i++)
		counted += input->scan.mappings[i]->hits.samples;
	for (size_t i = 0; i < input->scan.n_memory; i++)
		counted += input->scan.memory[i]->hits.samples;
	if (counted > input->scan.counts.sample)
		abort();
}

static void check_repair(const struct reading *input, bool to_pipe)
{
	_cleanup_(reading_done) struct reading output = {RECORDING_INIT};
	struct perfdata *perfdata = input->recording.perfdata;
	const struct record_editor editor = {.edit = add_id, .userdata = perfdata, .wants_samples = to_pipe};
	struct rewrite rewrite = {.editors = &editor,
	                          .stats = perfdata_can_store(perfdata, STATS) ? STATS : NULL,
	                          .table = perfdata->table_changed && !perfdata->table_opaque};
	const struct record_counts *before = &input->scan.counts, *after = &output.scan.counts;
	int fd = memfd_create("output", 0);
	int r = to_pipe ? perfdata_write_pipe(perfdata, &rewrite, fd)
	                : perfdata_write_part(perfdata, perfdata->parts, &rewrite, fd);
	bool readable = read_all(&output, fd, SCAN_MAPPINGS);

	/*
	 * Records that are stray in a file have a meaning in a pipe, a ragged end can take a chunk along, and
	 * a file without records counts as unfinished.
	 */
	if (r < 0 || to_pipe || perfdata->unfinished || before->records == 0)
		return;
	/* A pipe has its table among its records. */
	if (!readable || (after->records != before->records && !rewrite.table) ||
	    after->sample != before->sample || after->mmap + after->mmap2 != before->mmap + before->mmap2 ||
	    counts_missing(after) != 0 || after->plain != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(reading_done) struct reading input = {RECORDING_INIT};
	int fd = memfd_create("input", 0);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	if (!read_all(&input, fd, SCAN_SAMPLES_ALL))
		return 0;
	look_up_all(&input);
	update_table(&input);
	check_replay(&input);
	check_repair(&input, false);
	if (!input.recording.perfdata->is_pipe)
		check_repair(&input, true);
	return 0;
}
