/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Messages that follow each other read as one, with their lists joined. So each entry goes out as a profile
 * of its own, and no second copy of the stacks is built. pprof's IDs begin at 1, and ours at 0.
 */
#include <zlib.h>

#include "lib/array.h"
#include "lib/text.h"
#include "pprof.pb-c.h"
#include "profile/export/formats.h"
#include "profile/symbols/inlines.h"

#define PAGE_MASK UINT64_C(0xfff)

/* They follow the stacks' texts in the string table. */
enum pprof_word {
	WORD_SAMPLES,
	WORD_COUNT,
	WORD_CPU,
	WORD_NANOSECONDS,
	WORD_PID,
	WORD_TID,
	WORD_COMM,
	WORD_THREAD_COMM,
	WORD_BASE,
	WORD_TRUE,
};

static const char *const words[] = {
	[WORD_SAMPLES] = "samples",  [WORD_COUNT] = "count",
	[WORD_CPU] = "cpu",          [WORD_NANOSECONDS] = "nanoseconds",
	[WORD_PID] = "pid",          [WORD_TID] = "tid",
	[WORD_COMM] = "comm",        [WORD_THREAD_COMM] = "thread_comm",
	[WORD_BASE] = "pprof::base", [WORD_TRUE] = "true",
};

struct pprof_writer {
	const struct stacks *stacks;
	gzFile gzip;
	int error; /* the first; nothing is written after it */
	uint8_t *packed;
	uint64_t *location_ids;
	size_t packed_room, location_ids_room;
};

static int64_t word(const struct pprof_writer *writer, enum pprof_word which)
{
	return (int64_t)writer->stacks->texts.count + which;
}

static void emit(struct pprof_writer *writer, const Pprof__Profile *part)
{
	size_t size = pprof__profile__get_packed_size(part);

	if (writer->error == 0 && !ARRAY_RESERVE(writer->packed, writer->packed_room, size))
		writer->error = -ENOMEM;
	if (writer->error == 0 &&
	    gzfwrite(writer->packed, 1, pprof__profile__pack(part, writer->packed), writer->gzip) != size)
		writer->error = -(errno ?: EIO);
}

/* Readers refuse a string that is not UTF-8. */
static void emit_string(struct pprof_writer *writer, const char *raw)
{
	_cleanup_free_ char *text = text_sanitize(raw);
	Pprof__Profile part = PPROF__PROFILE__INIT;

	if (!text) {
		writer->error = -ENOMEM;
		return;
	}
	part.n_string_table = 1;
	part.string_table = &text;
	emit(writer, &part);
}

static void emit_header(struct pprof_writer *writer)
{
	const struct stacks *stacks = writer->stacks;
	const struct side_facts *facts = &stacks->facts[SIDE_INPUT];
	struct stack_totals totals = stacks_total(stacks, SIDE_INPUT);
	Pprof__Unit count = PPROF__UNIT__INIT, period = PPROF__UNIT__INIT, *types[] = {&count, &period};
	Pprof__Profile part = PPROF__PROFILE__INIT;

	count.type_text = word(writer, WORD_SAMPLES);
	count.unit_text = word(writer, WORD_COUNT);
	period.type_text = stacks->event_is_clock ? word(writer, WORD_CPU) : stacks->event;
	period.unit_text = word(writer, stacks->event_is_clock ? WORD_NANOSECONDS : WORD_COUNT);
	part.n_sample_types = ARRAY_SIZE(types);
	part.sample_types = types;
	part.period_type = &period;
	part.period = (int64_t)(totals.period / MAX(totals.samples, 1));
	part.start_ns = facts->on_wall_clock ? facts->first_ns : 0;
	part.duration_ns = facts->last_ns - facts->first_ns;
	emit(writer, &part);
}

static void emit_mapping(struct pprof_writer *writer, size_t number)
{
	const struct stack_object *object = interned_key(&writer->stacks->objects, number);
	const struct stack_extent *extent = interned_value(&writer->stacks->objects, number);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	mapping.id = number + 1;
	mapping.offset = extent->lowest & ~PAGE_MASK;
	mapping.start = extent->bias + mapping.offset;
	mapping.limit = extent->bias + (extent->highest | PAGE_MASK) + 1;
	mapping.path_text = object->path;
	mapping.build_id_text = object->build_id;
	/* Also where names are missing, or pprof would take them from whatever has that path today. */
	mapping.has_functions = true;
	mapping.has_sources = mapping.has_lines = mapping.has_inlined = extent->has_lines;
	part.n_mappings = 1;
	part.mappings = (Pprof__Mapping *[]){&mapping};
	emit(writer, &part);
}

/* pprof takes the first for the main program. That is the one that most samples pass through. */
static void emit_mappings(struct pprof_writer *writer)
{
	const struct stacks *stacks = writer->stacks;
	_cleanup_free_ uint64_t *samples = calloc(stacks->objects.count + 1, sizeof(*samples));
	size_t first = 0;

	if (!samples) {
		writer->error = -ENOMEM;
		return;
	}
	for (size_t i = 0; i < stacks->counted.count; i++) {
		struct stack stack = stacks_get(stacks, i);

		for (size_t level = 0; level < stack.depth; level++) {
			int object = stacks_location(stacks, stack.locations[level])->object;

			if (object == NO_OBJECT ||
			    !((const struct stack_extent *)interned_value(&stacks->objects, object))
			             ->is_program)
				continue;
			samples[object] += stack.counts->samples[SIDE_INPUT];
			first = samples[object] > samples[first] ? (size_t)object : first;
			break;
		}
	}
	for (size_t i = 0; i < stacks->objects.count; i++)
		emit_mapping(writer, (first + i) % stacks->objects.count);
}

static void emit_function(struct pprof_writer *writer, int number)
{
	const struct stack_function *ours = stacks_function(writer->stacks, number);
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	function.id = (uint64_t)number + 1;
	function.name_text = ours->name;
	function.symbol_text = ours->symbol;
	function.source_text = ours->source;
	part.n_functions = 1;
	part.functions = (Pprof__Function *[]){&function};
	emit(writer, &part);
}

static void emit_location(struct pprof_writer *writer, int number)
{
	const struct stack_location *ours = stacks_location(writer->stacks, number);
	Pprof__Line lines[INLINES_MAX_DEPTH], *innermost_first[INLINES_MAX_DEPTH];
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	location.id = (uint64_t)number + 1;
	if (ours->object != NO_OBJECT) {
		const struct stack_extent *extent = interned_value(&writer->stacks->objects, ours->object);

		location.mapping_id = (uint64_t)ours->object + 1;
		location.address = extent->bias + ours->offset;
	}
	for (int i = 0; i < ours->n_lines; i++) {
		pprof__line__init(&lines[i]);
		lines[i].function_id = (uint64_t)ours->lines[i].function + 1;
		lines[i].line = ours->lines[i].line;
		innermost_first[ours->n_lines - 1 - i] = &lines[i];
	}
	location.n_lines = ours->n_lines;
	location.lines = innermost_first;
	part.n_locations = 1;
	part.locations = (Pprof__Location *[]){&location};
	emit(writer, &part);
}

static Pprof__Label make_label(int64_t key, int64_t text, int64_t number)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key_text = key;
	label.value_text = text;
	label.number = number;
	return label;
}

/* The base's samples are negative and have a label, which is how `pprof -diff_base` saves a comparison. */
static void emit_sample(struct pprof_writer *writer, struct stack stack, enum side side)
{
	const struct stack_thread *thread = interned_key(&writer->stacks->threads, stack.thread);
	uint64_t sign = side == SIDE_BASE ? UINT64_MAX : 1;
	int64_t values[] = {(int64_t)(sign * stack.counts->samples[side]),
	                    (int64_t)(sign * stack.counts->period[side])};
	Pprof__Label labels[] = {
		make_label(word(writer, WORD_PID), 0, (int32_t)thread->pid),
		make_label(word(writer, WORD_TID), 0, (int32_t)thread->tid),
		make_label(word(writer, WORD_COMM), thread->process_comm, 0),
		make_label(word(writer, WORD_THREAD_COMM), thread->comm, 0),
		make_label(word(writer, WORD_BASE), word(writer, WORD_TRUE), 0),
	};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	if (stack.counts->samples[side] == 0)
		return;
	if (!ARRAY_RESERVE(writer->location_ids, writer->location_ids_room, stack.depth)) {
		writer->error = -ENOMEM;
		return;
	}
	for (size_t level = 0; level < stack.depth; level++)
		writer->location_ids[level] = (uint64_t)stack.locations[level] + 1;
	sample.n_location_ids = stack.depth;
	sample.location_ids = writer->location_ids;
	sample.n_values = ARRAY_SIZE(values);
	sample.values = values;
	sample.n_labels = ARRAY_SIZE(labels) - (side != SIDE_BASE);
	sample.labels = (Pprof__Label *[]){&labels[0], &labels[1], &labels[2], &labels[3], &labels[4]};
	part.n_samples = 1;
	part.samples = (Pprof__Sample *[]){&sample};
	emit(writer, &part);
}

static void emit_profile(struct pprof_writer *writer)
{
	const struct stacks *stacks = writer->stacks;

	emit_header(writer);
	for (size_t i = 0; i < stacks->counted.count; i++)
		for (int side = 0; side < SIDE_COUNT; side++)
			emit_sample(writer, stacks_get(stacks, i), side);
	emit_mappings(writer);
	for (size_t i = 0; i < stacks->locations.count; i++)
		emit_location(writer, (int)i);
	for (size_t i = 0; i < stacks->functions.count; i++)
		emit_function(writer, (int)i);
	for (size_t i = 0; i < stacks->texts.count; i++)
		emit_string(writer, stacks_text(stacks, (int)i));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		emit_string(writer, words[i]);
}

static int write_pprof(const struct stacks *stacks, FILE *out)
{
	_cleanup_close_ int fd = dup(fileno(out));
	struct pprof_writer writer = {.stacks = stacks, .gzip = fd >= 0 ? gzdopen(fd, "wb2") : NULL};

	assert(stacks->detailed);
	if (!writer.gzip)
		return fd < 0 ? -errno : -ENOMEM;
	(void)TAKE_FD(fd);
	emit_profile(&writer);
	free(writer.packed);
	free(writer.location_ids);
	if (gzclose(writer.gzip) != Z_OK && writer.error == 0)
		return -(errno ?: EIO);
	return writer.error;
}

const struct export_format export_format_pprof = {
	.name = "pprof",
	.ending = ".pb.gz",
	.detailed = true,
	.is_binary = true,
	.write = write_pprof,
};
