/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/symbols.h"

#include <assert.h>
#include <time.h>

#include "lib/hash-table.h"
#include "lib/work-queue.h"
#include "profile/symbols/file-names.h"
#include "profile/symbols/from-elf.h"
#include "profile/symbols/symbol-file.h"

#define RECENT_BITS 14
#define NOTABLE_SHARE 400 /* one in so many samples */

/* Most frames repeat a few thousand addresses, and a search of a large table misses the CPU's cache. */
struct recent_lookup {
	const struct mapping *mapping;
	uint64_t position;
	const struct symbol *symbol;
	enum naming naming;
};

/* A function of the kernel that the recording itself names, such as a BPF program. */
struct recorded_symbol {
	const struct mapping *mapping;
	struct symbol symbol;
};

struct kernel_job {
	struct work_queue *queue; /* until the job has been waited for */
	struct work_item item;
	struct file_names *names;
	const struct needed_file *file;
	FILE *kallsyms;
};

struct symbols {
	struct places *places;
	const struct inventory *inventory;
	struct needed_file *kernel; /* NULL if the inventory does not have it */
	struct kernel_job ahead;

	/* For each file of the inventory. */
	struct file_names *names;
	bool *is_read;

	htab_t binaries, recorded;
	struct recent_lookup recent[1 << RECENT_BITS];
};

static hashval_t hash_recorded(const void *entry)
{
	return htab_hash_pointer(((const struct recorded_symbol *)entry)->mapping);
}

static int same_recorded(const void *a, const void *b)
{
	return ((const struct recorded_symbol *)a)->mapping == ((const struct recorded_symbol *)b)->mapping;
}

struct symbols *symbols_new(struct places *places, const struct inventory *inventory)
{
	_cleanup_(symbols_freep) struct symbols *symbols = calloc(1, sizeof(*symbols));

	assert(places && inventory);

	if (!symbols)
		return NULL;
	symbols->places = places;
	symbols->inventory = inventory;
	symbols->names = calloc(inventory->n_files + 1, sizeof(*symbols->names));
	symbols->is_read = calloc(inventory->n_files + 1, sizeof(*symbols->is_read));
	symbols->binaries = file_names_index_new();
	symbols->recorded = hash_table_new(hash_recorded, same_recorded, free);
	for (size_t i = 0; i < inventory->n_files && !symbols->kernel; i++)
		if (inventory->files[i].kind == MMAP_KERNEL)
			symbols->kernel = &inventory->files[i];
	return symbols->names && symbols->is_read && symbols->binaries && symbols->recorded
	               ? TAKE_PTR(symbols)
	               : NULL;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	work_queue_free(symbols->ahead.queue);
	for (size_t i = 0; symbols->names && i < symbols->inventory->n_files; i++)
		file_names_done(&symbols->names[i]);
	free(symbols->names);
	free(symbols->is_read);
	htab_deletep(&symbols->binaries);
	htab_deletep(&symbols->recorded);
	free(symbols);
}

static void run_kernel_job(void *userdata)
{
	const struct kernel_job *job = userdata;

	file_names_read_kernel(job->names, job->kallsyms, job->file);
}

static void kernel_job_done(void *userdata)
{
	const struct kernel_job *job = userdata;

	(void)fclose(job->kallsyms);
}

void symbols_read_kernel_ahead(struct symbols *symbols)
{
	struct kernel_job *job = &symbols->ahead;
	size_t index = symbols->kernel ? (size_t)(symbols->kernel - symbols->inventory->files) : 0;

	if (!symbols->kernel || symbols->is_read[index] || work_queue_new(&job->queue) < 0)
		return;
	symbols->is_read[index] = true;
	job->item = (struct work_item){.run = run_kernel_job, .done = kernel_job_done, .userdata = job};
	job->names = &symbols->names[index];
	job->file = symbols->kernel;
	job->kallsyms = file_names_open_kernel(job->names, symbols->places, symbols->kernel);
	if (job->kallsyms)
		work_queue_add(job->queue, &job->item);
}

static void read_kernel_now(struct file_names *names, struct places *places, struct needed_file *file)
{
	_cleanup_fclose_ FILE *kallsyms = file_names_open_kernel(names, places, file);

	if (kallsyms)
		file_names_read_kernel(names, kallsyms, file);
}

static struct file_names *names_of(struct symbols *symbols, struct needed_file *file)
{
	size_t index = (size_t)(file - symbols->inventory->files);
	const struct events *events = &symbols->inventory->scan->recording->perfdata->events;
	struct file_names *names = &symbols->names[index];

	assert(index < symbols->inventory->n_files);

	if (file == symbols->kernel)
		work_queue_free(TAKE_PTR(symbols->ahead.queue));
	if (symbols->is_read[index])
		return names->same_as ?: names;
	symbols->is_read[index] = true;
	if (file->kind == MMAP_KERNEL)
		read_kernel_now(names, symbols->places, file);
	else if (file->kind == MMAP_ANONYMOUS)
		file_names_read_jit(names, symbols->places, file,
		                    events->use_clock_id && events->clock_id == CLOCK_MONOTONIC);
	else if (file->kind == MMAP_KSYMBOL)
		names->sources.held = true;
	else
		file_names_read_binary(names, symbols->places, file, symbols->binaries);
	return names->same_as ?: names;
}

/* kallsyms comes first, as it knows where all sections of a module lie. Gives NULL if it does not serve. */
static struct file_names *kallsyms_of_module(struct symbols *symbols, const struct mapping *mapping)
{
	struct file_names *kernel = symbols->kernel ? names_of(symbols, symbols->kernel) : NULL;
	char name[MODULE_NAME_SIZE];

	return kernel && module_name(mapping->path, name) &&
	                       kallsyms_has_module(&kernel->kallsyms, &kernel->table, name, mapping->start)
	               ? kernel
	               : NULL;
}

static enum naming find_in(const struct file_names *names, uint64_t address, const struct symbol **ret)
{
	*ret = symbol_table_find(&names->table, address);
	if (*ret)
		return NAMING_NAMED;
	return names->sources.error < 0 ? NAMING_FILE_LOST
	       : names->complete        ? NAMING_OUTSIDE
	                                : NAMING_STRIPPED;
}

static enum naming find_recorded(struct symbols *symbols, const struct mapping *mapping,
                                 const struct symbol **ret)
{
	struct recorded_symbol key = {
		.mapping = mapping,
		.symbol = {.start = mapping->start, .size = mapping->length, .name = mapping->path},
	};
	struct recorded_symbol *entry = htab_find(symbols->recorded, &key);

	if (!entry) {
		_cleanup_free_ struct recorded_symbol *added = malloc(sizeof(*added));
		void **slot = added ? htab_find_slot(symbols->recorded, &key, INSERT) : NULL;

		if (!slot)
			return NAMING_FILE_LOST;
		*added = key;
		*slot = entry = TAKE_PTR(added);
	}
	*ret = &entry->symbol;
	return NAMING_NAMED;
}

/* `position` is an address in the kernel and its modules, and an offset in any other file. */
static enum naming find_in_file(struct symbols *symbols, const struct mapping *mapping, uint64_t position,
                                const struct symbol **ret)
{
	const struct file_names *names;

	if (mapping->needed->kind == MMAP_KSYMBOL)
		return find_recorded(symbols, mapping, ret);
	if (mapping->needed->kind == MMAP_MODULE) {
		names = kallsyms_of_module(symbols, mapping);
		return names ? find_in(names, position, ret)
		             : find_in(names_of(symbols, mapping->needed), position - mapping->start, ret);
	}
	names = names_of(symbols, mapping->needed);
	if (mapping->needed->kind == MMAP_KERNEL) {
		if (names->kallsyms.anchor_address != 0 && mapping->offset != 0)
			position += names->kallsyms.anchor_address - mapping->offset;
	} else if (names->sources.error == 0 && !elf_layout_address(&names->layout, position, &position)) {
		return NAMING_OUTSIDE;
	}
	return find_in(names, position, ret);
}

/* A JIT, and then those whose code it has inherited. */
struct jit_lineage {
	struct file_names *names[JIT_MAX_ANCESTORS + 1];
	uint64_t forked[JIT_MAX_ANCESTORS + 1]; /* from the next one */
	size_t count;
};

static void trace_lineage(struct symbols *symbols, const struct mapping *mapping, struct jit_lineage *ret)
{
	for (ret->count = 0; mapping && mapping->needed && ret->count < ARRAY_SIZE(ret->names);) {
		struct file_names *names = names_of(symbols, mapping->needed);

		ret->names[ret->count] = names;
		ret->forked[ret->count++] =
			mapping->jit && mapping->jit->forked ? mapping->jit->forked : UINT64_MAX;
		/* A map that cannot be read may have replaced any of the parent's functions. */
		if (!mapping->jit || (names->sources.error < 0 && names->sources.error != -ENOENT))
			break;
		mapping = mapping->jit->parent;
	}
}

static enum naming find_in_jit(struct symbols *symbols, const struct frame *frame, uint64_t time,
                               const struct symbol **ret, uint64_t *ret_offset)
{
	enum naming naming = NAMING_FILE_LOST;
	struct jit_lineage lineage;

	trace_lineage(symbols, frame->mapping, &lineage);
	for (size_t i = 0; i < lineage.count; i++) {
		struct file_names *names = lineage.names[i];
		uint64_t offset =
			jit_history_offset(&names->history, frame->address - frame->is_return, time);

		if (find_in(names, offset, ret) == NAMING_NAMED) {
			names->returned[*ret - names->table.symbols] = true;
			*ret_offset = offset + frame->is_return;
			return NAMING_NAMED;
		}
		if (names->sources.error == 0)
			naming = NAMING_OUTSIDE;
		time = MIN(time, lineage.forked[i]);
	}
	return naming;
}

enum naming symbols_lookup(struct symbols *symbols, const struct frame *frame, uint64_t time,
                           const struct symbol **ret)
{
	const struct mapping *mapping = frame->mapping;
	const struct symbol *symbol = NULL;
	struct recent_lookup *recent;
	enum naming naming;
	uint64_t position;

	if (!mapping || !mapping->needed)
		return NAMING_NO_MAPPING;
	if (mapping->needed->kind == MMAP_ANONYMOUS) {
		naming = find_in_jit(symbols, frame, time, &symbol, &position);
	} else {
		position = (frame->in_kernel ? frame->address : frame->offset) - frame->is_return;
		recent = &symbols->recent[(position ^ (uintptr_t)mapping << 16) *
		                                  UINT64_C(0x9e3779b97f4a7c15) >>
		                          (64 - RECENT_BITS)];
		if (recent->mapping != mapping || recent->position != position) {
			*recent = (struct recent_lookup){.mapping = mapping, .position = position};
			recent->naming = find_in_file(symbols, mapping, position, &recent->symbol);
		}
		naming = recent->naming;
		symbol = recent->symbol;
	}
	if (naming == NAMING_NAMED)
		*ret = symbol;
	return naming;
}

uint64_t symbols_jit_offset(struct symbols *symbols, const struct frame *frame, uint64_t time)
{
	uint64_t offset = frame->address;
	const struct symbol *symbol;

	assert(frame->mapping && frame->mapping->kind == MMAP_ANONYMOUS);

	find_in_jit(symbols, frame, time, &symbol, &offset);
	return offset;
}

static struct symbols_sources sources_of_jit(struct symbols *symbols, const struct mapping *mapping)
{
	struct symbols_sources all = {.error = -ENOENT};
	struct jit_lineage lineage;

	trace_lineage(symbols, mapping, &lineage);
	for (size_t i = 0; i < lineage.count; i++) {
		const struct symbols_sources *one = &lineage.names[i]->sources;

		if (all.error < 0) {
			all = *one;
			/* For memory that a process maps itself, perf reads only the map with its pid. */
			all.perf_needs_symbol_file |= one->error == 0 && i > 0 && mapping->records > 0;
		} else if (one->error == 0) {
			all.held &= one->held;
			all.perf_needs_symbol_file = true;
		}
	}
	/* And for inherited memory it reads only that of the parent. */
	all.perf_needs_symbol_file |= lineage.count > 1 && lineage.names[0]->sources.error == 0;
	return all;
}

struct symbols_sources symbols_sources(struct symbols *symbols, struct needed_file *file)
{
	const struct file_names *kernel;

	if (file->kind == MMAP_ANONYMOUS)
		return sources_of_jit(symbols, file->mappings[0]);
	kernel = file->kind == MMAP_MODULE ? kallsyms_of_module(symbols, file->mappings[0]) : NULL;
	return (kernel ?: names_of(symbols, file))->sources;
}

/* A stub calls nothing, but the kernel may have interrupted it. */
static const struct frame *innermost_user_frame(const struct replay_sample *sample)
{
	for (size_t i = 0; i < sample->n_frames; i++)
		if (!sample->frames[i].in_kernel)
			return &sample->frames[i];
	return NULL;
}

/*
 * perf 6.1 misses some stubs, and no perf names those of a file that exports nothing. But a symbol file costs
 * perf the source lines, and hides a debug file that is installed later. So it is written only where there is
 * no DWARF, and for a stripped file only if the stubs weigh in the profile.
 */
static int count_stub_sample(const struct replay_sample *sample, void *userdata)
{
	struct symbols *symbols = userdata;
	const struct frame *frame = innermost_user_frame(sample);
	struct needed_file *file = frame && frame->mapping ? frame->mapping->needed : NULL;
	const struct symbol *symbol;
	struct file_names *names;
	bool is_stub;

	/* A JIT's symbol file may be about to be stored again, and must not be found missing before that. */
	if (!file || file->kind != MMAP_FILE || frame->mapping->over_jit)
		return 0;
	names = names_of(symbols, file);
	is_stub = symbols_lookup(symbols, frame, sample->time, &symbol) == NAMING_NAMED &&
	          streq(strrchr(symbol->name, '@') ?: "", PLT_STUB_SUFFIX);
	/* .plt also has code with no name, such as its header. */
	names->sources.sampled_in_plt |= is_stub || frame->offset - names->plt.sh_offset < names->plt.sh_size;
	if (!is_stub)
		return 0;
	names->stub_samples++;
	if (!names->has_dwarf &&
	    (names->complete ||
	     names->stub_samples > symbols->inventory->scan->counts.sample / NOTABLE_SHARE))
		names->sources.perf_needs_symbol_file = true;
	return 0;
}

int symbols_check_stubs(struct symbols *symbols, struct scan *scan)
{
	int r = replay_run(scan, &(struct replay_consumer){.sample = count_stub_sample,
	                                                   .userdata = symbols,
	                                                   .once_a_record = true});

	return r == -E2BIG ? 0 : r;
}

static int claim_returned(const struct file_names *names, struct symbol_table *table)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < names->table.n_symbols; i++) {
		const struct symbol *symbol = &names->table.symbols[i];

		if (!names->returned[i])
			continue;
		r = symbol_table_add_strings(table, symbol->name, strlen(symbol->name));
		if (r >= 0)
			r = symbol_table_claim(table, (struct symbol_claim){.start = symbol->start,
			                                                    .size = symbol->size,
			                                                    .name = (uint32_t)r});
	}
	return r;
}

static int write_jit_file(struct symbols *symbols, const struct mapping *mapping, const struct build_id *id,
                          int fd)
{
	_cleanup_(symbol_table_done) struct symbol_table table = {};
	struct jit_lineage lineage;
	int r = 0;

	trace_lineage(symbols, mapping, &lineage);
	for (size_t i = lineage.count; r >= 0 && i-- > 0;)
		r = claim_returned(lineage.names[i], &table);
	if (r >= 0)
		r = symbol_table_seal(&table);
	return r < 0 ? r : symbol_file_write(&table, NULL, id, fd);
}

int symbols_write_file(struct symbols *symbols, struct needed_file *file, const struct build_id *id, int fd)
{
	const struct file_names *names;

	assert(file->kind == MMAP_FILE || file->kind == MMAP_ANONYMOUS);

	if (file->kind == MMAP_ANONYMOUS)
		return write_jit_file(symbols, file->mappings[0], id, fd);
	names = names_of(symbols, file);
	return names->sources.error ?: symbol_file_write(&names->table, &names->layout, id, fd);
}
