/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/handover.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <systemd/sd-daemon.h>

#include "lib/log.h"

#define NAME_SIZE 96
#define NAME_START "stacks-"

static const char *name_of(int index, char buffer[NAME_SIZE])
{
	snprintf(buffer, NAME_SIZE, NAME_START "%016" PRIx64 "-%zu-%d-%d", stack_hook_fingerprint(),
	         sizeof(struct stack_memory), COUNTED_REASONS_END, index);
	return buffer;
}

static int map_memory(struct saved_stacks *saved)
{
	void *memory = mmap(NULL, sizeof(*saved->memory), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    saved->fds[FD_STACK_MEMORY], 0);

	if (memory == MAP_FAILED)
		return -errno;
	saved->memory = memory;
	return 0;
}

/* Returns 0, or a negative errno unless the store has a whole set from this very code. */
static int resume(struct saved_stacks *saved, char *const *names, int count)
{
	for (int index = 0; index < STACK_FD_COUNT; index++) {
		char name[NAME_SIZE];
		int i = 0;

		name_of(index, name);
		while (i < count && !streq(names[i], name))
			i++;
		if (i == count)
			return -ENOENT;
		saved->fds[index] = fcntl(SD_LISTEN_FDS_START + i, F_DUPFD_CLOEXEC, 3);
		if (saved->fds[index] < 0)
			return -errno;
	}
	return map_memory(saved);
}

/* Returns whether it has resumed. If not, the store no longer keeps an old hook attached. */
static bool take_inherited(struct saved_stacks *saved, bool wanted)
{
	_cleanup_free_ char **names = NULL;
	int count = sd_listen_fds_with_names(false, &names);
	bool resumed = wanted && count > 0 && resume(saved, names, count) == 0;

	for (int i = 0; i < count; i++) {
		if (!resumed && strncmp(names[i], NAME_START, strlen(NAME_START)) == 0)
			sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", names[i]);
		free(names[i]);
	}
	return resumed;
}

static void store(const struct saved_stacks *saved)
{
	for (int i = 0; i < STACK_FD_COUNT; i++) {
		char name[NAME_SIZE], message[2 * NAME_SIZE];
		int r;

		snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name_of(i, name));
		r = sd_pid_notify_with_fds(0, false, message, &saved->fds[i], 1);
		if (r < 0) {
			log_warning_errno(r,
			                  "Cannot store the count of frames, so a restart will reset it: %m");
			return;
		}
	}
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
	r = stack_hook_attach(saved->fds, &saved->memory->info, problem);
	if (r < 0)
		return r;
	store(saved);
	return 0;
}

int stack_handover_begin(struct saved_stacks *saved, bool wanted, struct problem *problem)
{
	int r;

	*saved = (struct saved_stacks){};
	for (size_t i = 0; i < STACK_FD_COUNT; i++)
		saved->fds[i] = -1;
	if (take_inherited(saved, wanted))
		return 0;
	stack_handover_done(saved);
	if (!wanted)
		return problem_set(problem, ECANCELED, "Turned off with --stacks=no.");

	r = start_afresh(saved, problem);
	if (r < 0)
		stack_handover_done(saved);
	return r;
}

void stack_handover_done(struct saved_stacks *saved)
{
	if (saved->memory)
		munmap(TAKE_PTR(saved->memory), sizeof(*saved->memory));
	stack_hook_close(saved->fds);
	closep(&saved->fds[FD_STACK_MEMORY]);
	saved->fds[FD_STACK_MEMORY] = -1;
}
