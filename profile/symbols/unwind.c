/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/unwind.h"

#include <linux/perf_event.h>

#include "profile/symbols/unwind-rules.h"

/* A record has less than 64 KiB, and each caller takes a word of it. */
#define MAX_FRAMES 16384

#define ARM64_LINK 30

struct unwind_machine {
	unsigned word_size, n_registers;
	unsigned sp, fp;
	unsigned perf_pc;
	uint8_t perf_numbers[UNWIND_REGISTERS]; /* of each of DWARF's registers */
};

static const struct unwind_machine machine_x86_64 = {
	.word_size = 8,
	.n_registers = 17,
	.sp = 7,
	.fp = 6,
	.perf_pc = 8,
	.perf_numbers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
};

static const struct unwind_machine machine_x86_32 = {
	.word_size = 4,
	.n_registers = 9,
	.sp = 4,
	.fp = 5,
	.perf_pc = 8,
	.perf_numbers = {0, 2, 3, 1, 7, 6, 4, 5, 8},
};

static const struct unwind_machine machine_arm64 = {
	.word_size = 8,
	.n_registers = 32,
	.sp = 31,
	.fp = 29,
	.perf_pc = 32,
	.perf_numbers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                         16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
};

/* How to leave the frame at one address. With neither member set, the stack ends there. */
struct unwind_step {
	struct unwind_rule *rule;
	bool by_frame_pointer;
};

struct unwinder {
	struct dwarf_files *files;
	const struct unwind_machine *machines[PERF_SAMPLE_REGS_ABI_64 + 1];
	struct interned steps;
	struct frame frames[MAX_FRAMES];
};

struct unwinder *unwinder_new(struct dwarf_files *files, const char *arch)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder)
		return NULL;
	unwinder->files = files;
	unwinder->steps.value_size = sizeof(struct unwind_step);
	if (!arch)
		return unwinder;
	if (streq(arch, "aarch64") || streq(arch, "arm64")) {
		unwinder->machines[PERF_SAMPLE_REGS_ABI_64] = &machine_arm64;
	} else if (streq(arch, "x86_64") || (arch[0] == 'i' && arch[1] && streq(arch + 2, "86"))) {
		unwinder->machines[PERF_SAMPLE_REGS_ABI_64] = &machine_x86_64;
		unwinder->machines[PERF_SAMPLE_REGS_ABI_32] = &machine_x86_32;
	}
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->steps.count; i++)
		free(((struct unwind_step *)interned_value(&unwinder->steps, i))->rule);
	interned_done(&unwinder->steps);
	free(unwinder);
}

static struct unwind_rule *find_rule(struct unwinder *unwinder, const struct unwind_machine *machine,
                                     struct dwarf_file *file, uint64_t address, bool is_return)
{
	struct unwind_rule *rule = unwind_rule_find(file->eh_frame, address, machine->n_registers);

	if (rule)
		return rule;
	/* A signal handler returns to the first byte of a trampoline, which no call comes before. */
	rule = is_return ? unwind_rule_find(file->eh_frame, address + 1, machine->n_registers) : NULL;
	if (rule && unwind_rule_is_signal(rule))
		return rule;
	free(rule);
	return unwind_rule_find(dwarf_file_debug_frame(unwinder->files, file), address, machine->n_registers);
}

/*
 * Code that no table describes, as from a JIT or a stripped Go program, keeps a frame pointer. A lost file
 * may not, and what its register holds then leads to callers of long ago.
 */
static struct unwind_step find_step(struct unwinder *unwinder, const struct unwind_machine *machine,
                                    const struct frame *frame)
{
	const uint64_t key[] = {(uintptr_t)frame->mapping->needed, frame->offset * 2 + frame->is_return};
	uint64_t address;
	size_t n_known = unwinder->steps.count;
	struct unwind_step *step;
	struct dwarf_file *file;
	int number;

	if (mapping_is_of_jit(frame->mapping))
		return (struct unwind_step){.by_frame_pointer = true};
	number = interned_add(&unwinder->steps, key, sizeof(key));
	if (number < 0)
		return (struct unwind_step){};
	step = interned_value(&unwinder->steps, number);
	if ((size_t)number < n_known)
		return *step;

	file = dwarf_files_get(unwinder->files, frame->mapping);
	if (!file || !elf_layout_address(&file->layout, frame->offset - frame->is_return, &address))
		return *step;
	step->rule = find_rule(unwinder, machine, file, address, frame->is_return);
	step->by_frame_pointer = !step->rule;
	return *step;
}

static bool follow_frame_pointer(const struct unwind_machine *machine, struct unwind_state *state)
{
	uint64_t fp;

	if (!unwind_read_register(state, machine->fp, &fp) || fp < state->registers[machine->sp] ||
	    fp % machine->word_size != 0 || !unwind_read_stack(state, fp, &state->registers[machine->fp]) ||
	    !unwind_read_stack(state, fp + machine->word_size, &state->pc))
		return false;
	state->registers[machine->sp] = fp + 2 * machine->word_size;
	state->known = UINT32_C(1) << machine->fp;
	/* On arm64 the two saved words may lie anywhere in the frame, so this is only a lower bound. */
	if (machine != &machine_arm64)
		state->known |= UINT32_C(1) << machine->sp;
	return true;
}

/* arm64 signs a return address in the bits that addresses leave free. No recording says which they are. */
static struct frame locate_caller(const struct unwind_machine *machine, const struct replay_sample *sample,
                                  uint64_t address)
{
	static const unsigned address_bits[] = {52, 48, 47, 42, 39, 36};
	struct frame frame = replay_locate(sample, address);

	for (size_t i = 0; machine == &machine_arm64 && !frame.mapping && i < ARRAY_SIZE(address_bits); i++)
		frame = replay_locate(sample, address & ((UINT64_C(1) << address_bits[i]) - 1));
	frame.is_return = true;
	return frame;
}

static bool read_perf_register(const struct user_state *user, unsigned number, uint64_t *ret)
{
	if (!(user->mask >> number & 1))
		return false;
	*ret = user->registers[__builtin_popcountll(user->mask & ((UINT64_C(1) << number) - 1))];
	return true;
}

static bool load_state(const struct unwind_machine *machine, const struct user_state *user,
                       struct unwind_state *state)
{
	*state = (struct unwind_state){
		.word_size = machine->word_size,
		.stack = user->stack,
		.stack_size = user->stack_size,
	};
	for (unsigned i = 0; i < machine->n_registers; i++)
		if (read_perf_register(user, machine->perf_numbers[i], &state->registers[i]))
			state->known |= UINT32_C(1) << i;
	return read_perf_register(user, machine->perf_pc, &state->pc) &&
	       unwind_read_register(state, machine->sp, &state->stack_start);
}

/* The last of the `n` frames is the one that `state` is in. Returns how many there are in the end. */
static size_t add_callers(struct unwinder *unwinder, const struct unwind_machine *machine,
                          const struct replay_sample *sample, struct unwind_state *state, size_t n)
{
	while (n < MAX_FRAMES && unwinder->frames[n - 1].mapping) {
		struct frame *callee = &unwinder->frames[n - 1], caller;
		struct unwind_step step = find_step(unwinder, machine, callee);
		bool by_rule = step.rule && state->known >> machine->sp & 1;
		uint64_t sp = state->registers[machine->sp];

		if (by_rule ? !unwind_rule_apply(step.rule, machine->sp, state)
		            : !(step.rule || step.by_frame_pointer) || !follow_frame_pointer(machine, state))
			break;
		caller = locate_caller(machine, sample, state->pc);
		/* A caller has a frame, so the stack pointer must rise. That ends every loop. */
		if (!caller.mapping || state->registers[machine->sp] < sp ||
		    (state->registers[machine->sp] == sp && callee->is_return))
			break;
		if (by_rule && unwind_rule_is_signal(step.rule)) {
			if (state->registers[machine->sp] == sp)
				break;
			callee->is_return = caller.is_return = false;
		}
		unwinder->frames[n++] = caller;
	}
	return n;
}

/*
 * A function that calls none leaves its return address in a register on arm64, so the frame pointers lead
 * past its caller. perf records that register for this.
 */
static size_t add_leaf_caller(struct unwinder *unwinder, const struct replay_sample *sample, size_t leaf,
                              const struct frame **ret)
{
	const struct frame *frames = sample->frames;
	size_t n = sample->n_frames;
	struct unwind_step step;
	struct frame caller;
	uint64_t link;

	if (leaf >= n || n >= MAX_FRAMES || !frames[leaf].mapping ||
	    !read_perf_register(&sample->user, ARM64_LINK, &link))
		return n;
	step = find_step(unwinder, &machine_arm64, &frames[leaf]);
	caller = locate_caller(&machine_arm64, sample, link);
	if (!step.rule || !unwind_rule_keeps_link(step.rule) || !caller.mapping ||
	    (leaf + 1 < n && frames[leaf + 1].address == caller.address))
		return n;

	memcpy(unwinder->frames, frames, (leaf + 1) * sizeof(*frames));
	unwinder->frames[leaf + 1] = caller;
	memcpy(unwinder->frames + leaf + 2, frames + leaf + 1, (n - leaf - 1) * sizeof(*frames));
	*ret = unwinder->frames;
	return n + 1;
}

static const struct unwind_machine *find_machine(const struct unwinder *unwinder,
                                                 const struct replay_sample *sample)
{
	return sample->user.abi < ARRAY_SIZE(unwinder->machines) ? unwinder->machines[sample->user.abi]
	                                                         : NULL;
}

bool unwinder_reads_stack(const struct unwinder *unwinder, const struct replay_sample *sample)
{
	return sample->user.stack_size > 0 && find_machine(unwinder, sample);
}

size_t unwind_sample(struct unwinder *unwinder, const struct replay_sample *sample, const struct frame **ret)
{
	const struct unwind_machine *machine = find_machine(unwinder, sample);
	struct unwind_state state;
	size_t n_kernel = 0;

	*ret = sample->frames;
	if (!machine)
		return sample->n_frames;
	while (n_kernel < sample->n_frames && sample->frames[n_kernel].in_kernel)
		n_kernel++;
	if (machine == &machine_arm64 && sample->user.mask == UINT64_C(1) << ARM64_LINK)
		return add_leaf_caller(unwinder, sample, n_kernel, ret);

	/* Callers that the sample lists need no second search. */
	if (!sample->user.stack || sample->n_frames > n_kernel + 1 || n_kernel >= MAX_FRAMES ||
	    !load_state(machine, &sample->user, &state))
		return sample->n_frames;
	memcpy(unwinder->frames, sample->frames, n_kernel * sizeof(*sample->frames));
	unwinder->frames[n_kernel] = replay_locate(sample, state.pc);
	*ret = unwinder->frames;
	return add_callers(unwinder, machine, sample, &state, n_kernel + 1);
}
