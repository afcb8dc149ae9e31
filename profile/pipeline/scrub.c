/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/scrub.h"

#include <fnmatch.h>
#include <sys/utsname.h>

#include "lib/log.h"
#include "profile/recording/perfdata/sample.h"
#include "profile/recording/replay.h"

#define PAGE_BITS 12
#define MAX_ADDRESS_BITS 56
/* A frame's base may lie outside the part of the stack that was copied. */
#define STACK_REACH (UINT64_C(1) << 20)
#define NO_REGISTER 64

/* Registers have perf's numbers. */
struct stack_arch {
	const char *pattern;
	unsigned stack_pointer, stack_pointer_32;
	unsigned frame_scale; /* a register by which the size of a frame is computed */
	bool signs_return_addresses;
};

static const struct stack_arch stack_arches[] = {
	{.pattern = "x86_64", .stack_pointer = 7, .stack_pointer_32 = 7, .frame_scale = NO_REGISTER},
	{.pattern = "i?86", .stack_pointer_32 = 7, .frame_scale = NO_REGISTER},
	{.pattern = "a*64*",
         .stack_pointer = 31,
         .stack_pointer_32 = 13,
         .frame_scale = 46,
         .signs_return_addresses = true},
	{.pattern = "armv*", .stack_pointer_32 = 13, .frame_scale = NO_REGISTER},
	{.pattern = "ppc*", .stack_pointer = 1, .stack_pointer_32 = 1, .frame_scale = NO_REGISTER},
	{.pattern = "s390*", .stack_pointer = 15, .stack_pointer_32 = 15, .frame_scale = NO_REGISTER},
	{.pattern = "riscv*", .stack_pointer = 2, .stack_pointer_32 = 2, .frame_scale = NO_REGISTER},
	{.pattern = "loongarch*", .stack_pointer = 3, .frame_scale = NO_REGISTER},
};

struct code_page {
	uint64_t pid, page;
};

/* Judges the words of one sample. While `replayed` is set it learns the pages, and later it looks them up. */
struct word_judge {
	struct scrubber *scrubber;
	const struct replay_sample *replayed;
	uint32_t pid;
	uint64_t stack_pointer;
	size_t word_size;
	bool out_of_memory;
};

static hashval_t hash_code_page(const void *page)
{
	return hash_bytes(page, sizeof(struct code_page), 0);
}

static int equal_code_pages(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct code_page)) == 0;
}

static void learn_page(struct word_judge *judge, const struct code_page *page)
{
	void **slot = htab_find_slot(judge->scrubber->code_pages, page, INSERT);

	if (slot && !*slot && (*slot = malloc(sizeof(*page))))
		memcpy(*slot, page, sizeof(*page));
	judge->out_of_memory |= !slot || !*slot;
}

static bool is_code(struct word_judge *judge, uint64_t address)
{
	const struct code_page page = {.pid = judge->pid, .page = address >> PAGE_BITS};

	if (page.page == 0 || address >> MAX_ADDRESS_BITS)
		return false;
	if (!judge->replayed)
		return htab_find(judge->scrubber->code_pages, &page);
	/* A call may be the last instruction of a mapping. */
	if (!replay_region(judge->replayed, address) && !replay_region(judge->replayed, address - 1))
		return false;
	learn_page(judge, &page);
	return true;
}

/* Without a stack pointer, every small number would seem to. */
static bool points_into_stack(const struct word_judge *judge, uint64_t word)
{
	return judge->stack_pointer != 0 && word - judge->stack_pointer + STACK_REACH < 2 * STACK_REACH;
}

/* Returns what may stay of the word. */
static uint64_t judge_word(struct word_judge *judge, uint64_t word)
{
	/* A signature fills the bits above the address, of which a kernel has one of these numbers. */
	static const unsigned address_bits[] = {48, 47, 42, 39};

	if (word == 0 || points_into_stack(judge, word) || is_code(judge, word))
		return word;
	for (size_t i = 0; judge->scrubber->arch->signs_return_addresses && i < ARRAY_SIZE(address_bits);
	     i++) {
		uint64_t mask = (UINT64_C(1) << address_bits[i]) - 1;

		if ((i == 0 || judge->stack_pointer <= mask) && is_code(judge, word & mask))
			return word & mask;
	}
	return 0;
}

/* Returns where the register is among those of the mask, or SIZE_MAX. */
static size_t register_index(uint64_t mask, unsigned number)
{
	if (number == NO_REGISTER || !(mask >> number & 1))
		return SIZE_MAX;
	return (size_t)__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1));
}

static size_t stack_pointer_index(const struct stack_arch *arch, uint64_t abi, uint64_t mask)
{
	return register_index(mask,
	                      abi == PERF_SAMPLE_REGS_ABI_32 ? arch->stack_pointer_32 : arch->stack_pointer);
}

static uint64_t load_word(const struct word_judge *judge, const uint8_t *from)
{
	enum byte_order order = judge->scrubber->perfdata->order;

	return judge->word_size == 4 ? load32(order, from) : load64(order, from);
}

static int learn_from_sample(const struct replay_sample *sample, void *userdata)
{
	const struct user_state *user = &sample->user;
	struct word_judge judge = {
		.scrubber = userdata,
		.replayed = sample,
		.pid = sample->pid,
		.word_size = user->abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8,
	};
	size_t index = stack_pointer_index(judge.scrubber->arch, user->abi, user->mask);

	if (user->abi == 0 || index == SIZE_MAX)
		return 0;
	judge.stack_pointer = user->registers[index];
	for (int i = 0; i < __builtin_popcountll(user->mask); i++)
		judge_word(&judge, user->registers[i]);
	for (size_t at = 0; at + judge.word_size <= user->stack_size; at += judge.word_size)
		judge_word(&judge, load_word(&judge, user->stack + at));
	return judge.out_of_memory ? log_oom() : 0;
}

static void scrub_registers(struct word_judge *judge, const struct event *event, const struct sample *sample)
{
	size_t scale = register_index(event->user_registers, judge->scrubber->arch->frame_scale);
	enum byte_order order = judge->scrubber->perfdata->order;
	uint8_t *registers = (uint8_t *)sample->registers.bytes;

	for (size_t i = 0; i < sample->registers.count; i++) {
		uint64_t value = load64(order, registers + 8 * i);

		if (i != scale && value != sample->ip)
			store64(order, registers + 8 * i, judge_word(judge, value));
	}
}

/* Where the kernel could copy less than was asked for, the rest is what the ring buffer held before. */
static void scrub_stack(struct word_judge *judge, const struct sample *sample, const uint8_t *record_end)
{
	enum byte_order order = judge->scrubber->perfdata->order;
	uint8_t *stack = (uint8_t *)sample->stack.bytes;
	size_t at = 0, room = (size_t)(record_end - stack);

	if (room == 0)
		return;
	for (; at + judge->word_size <= sample->stack.count; at += judge->word_size) {
		uint64_t word = judge_word(judge, load_word(judge, stack + at));

		if (judge->word_size == 4)
			store32(order, stack + at, (uint32_t)word);
		else
			store64(order, stack + at, word);
	}
	memset(stack + at, 0, MAX(MIN(load64(order, stack - 8), room), at) - at);
}

static int scrub_record(const struct record *record, const struct record_output *output, void *userdata)
{
	struct scrubber *scrubber = userdata;
	struct perfdata *perfdata = scrubber->perfdata;
	struct word_judge judge = {.scrubber = scrubber};
	const struct event *event = NULL;
	struct record copy = *record;
	struct sample sample;
	size_t index;

	if (record->type == PERF_RECORD_SAMPLE)
		event = events_of_sample(&perfdata->events, perfdata->order, record);
	if (!event || !(event->sample_type & PERF_SAMPLE_STACK_USER) ||
	    record->size < event->layout.sample_size)
		return record_output_put(output, record->bytes);

	copy.bytes = memcpy(scrubber->record, record->bytes, record->size);
	sample_parse(event, perfdata->order, &copy, &sample);
	judge.pid = sample.pid;
	judge.word_size = sample.abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
	index = stack_pointer_index(scrubber->arch, sample.abi, event->user_registers);
	if (index < sample.registers.count)
		judge.stack_pointer = load64(perfdata->order, sample.registers.bytes + 8 * index);

	scrub_registers(&judge, event, &sample);
	scrub_stack(&judge, &sample, copy.bytes + copy.size);
	return record_output_put(output, copy.bytes);
}

static const struct stack_arch *find_arch(const char *recorded)
{
	struct utsname host = {};

	/* A recording that perf could not finish does not say. */
	if (!recorded && uname(&host) == 0)
		recorded = host.machine;
	for (size_t i = 0; recorded && i < ARRAY_SIZE(stack_arches); i++)
		if (fnmatch(stack_arches[i].pattern, recorded, 0) == 0)
			return &stack_arches[i];
	return NULL;
}

int scrubber_init(struct scrubber *scrubber, struct scan *scan)
{
	scrubber->editor =
		(struct record_editor){.edit = scrub_record, .userdata = scrubber, .wants_samples = true};
	scrubber->perfdata = scan->recording->perfdata;
	scrubber->arch = find_arch(scrubber->perfdata->arch);
	if (!scrubber->arch)
		return log_error_errno(
			EOPNOTSUPP,
			"%s has copies of stacks, which cannot be cleaned for its architecture. "
			"--keep-stacks packs them as they are.",
			scan->recording->name);
	scrubber->code_pages = hash_table_new(hash_code_page, equal_code_pages, free);
	if (!scrubber->code_pages)
		return log_oom();
	return replay_run(scan, &(struct replay_consumer){.sample = learn_from_sample,
	                                                  .userdata = scrubber,
	                                                  .wants_user_state = true,
	                                                  .once_a_record = true});
}

void scrubber_done(struct scrubber *scrubber)
{
	htab_deletep(&scrubber->code_pages);
}
