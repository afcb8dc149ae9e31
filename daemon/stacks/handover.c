/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/handover.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "lib/log.h"

static int map_memory(struct saved_stacks *saved)
{
	void *memory = mmap(NULL, sizeof(*saved->memory), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    saved->fds[FD_STACK_MEMORY], 0);

	if (memory == MAP_FAILED)
		return -errno;
	saved->memory = memory;
	return 0;
}

static bool resume(struct saved_stacks *saved)
{
	for (size_t i = 0; i < STACK_FD_COUNT; i++)
		if (saved->fds[i] < 0)
			return false;
	return map_memory(saved) == 0;
}

/* Only the pages of the rows in use take up memory. */
static int create_memory(struct saved_stacks *saved)
{
	int fd = saved->fds[FD_STACK_MEMORY] = memfd_create("stacks", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(*saved->memory)) < 0)
		return -errno;
	return map_memory(saved);
}

static int start_afresh(struct saved_stacks *saved, struct problem *problem)
{
	int r = create_memory(saved);

	if (r < 0)
		return problem_set(problem, r, "Cannot make the table of BPF stacks' files: %m.");
	return stack_hook_attach(saved->fds, &saved->memory->info, problem);
}

int stack_handover_begin(struct saved_stacks *saved, struct inherited_fds *inherited, bool wanted,
                         struct problem *problem)
{
	struct descriptor_set set = {.family = "stacks", .fds = saved->fds, .count = STACK_FD_COUNT};
	int r;

	*saved = (struct saved_stacks){};
	snprintf(set.layout, sizeof(set.layout), "%016" PRIx64 "-%zu", stack_hook_fingerprint(),
	         sizeof(struct stack_memory));
	descriptor_store_take(inherited, &set);
	if (wanted && resume(saved))
		return 0;
	descriptor_store_clear(inherited, &set);
	if (!wanted)
		return problem_set(problem, ECANCELED, "Turned off with --stacks=no.");

	r = start_afresh(saved, problem);
	if (r < 0) {
		stack_handover_done(saved);
		return r;
	}
	r = descriptor_store_put(&set);
	if (r < 0)
		log_warning_errno(r, "Cannot store the count of frames, so a restart will reset it: %m");
	return 0;
}

void stack_handover_done(struct saved_stacks *saved)
{
	if (saved->memory)
		munmap(TAKE_PTR(saved->memory), sizeof(*saved->memory));
	stack_hook_close(saved->fds);
	closep(&saved->fds[FD_STACK_MEMORY]);
	saved->fds[FD_STACK_MEMORY] = -1;
}
