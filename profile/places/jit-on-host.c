/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A map has only a pid in its name, and pids come round. So the file must be tied to the recorded process: by
 * that process, if it still runs, or else by when the file was written.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/fileid/jit-files.h"
#include "lib/fileid/proc.h"
#include "lib/fileid/rule.h"
#include "profile/cache/paths.h"
#include "profile/places/search.h"

/* A process's start is known to a tick, and the clock that stamps files can stall for longer. */
#define TIME_SLACK_NS (100 * NS_PER_MS)

struct jit_lifetime jit_lifetime_of(const struct places *places, const struct jit *jit)
{
	const struct record_counts *counts = &places->config.scan->counts;
	const struct start *start = places->config.start;
	int64_t earliest_zero, latest_zero;

	if (start_clock_zero(places->config.scan, start, &earliest_zero) >= 0) {
		latest_zero = earliest_zero;
	} else {
		/* The first record is no earlier than the start, and the last no later than the end. */
		earliest_zero = start->ns - (int64_t)counts->first_time;
		latest_zero = start->end_ns - (int64_t)counts->last_time;
	}
	earliest_zero -= TIME_SLACK_NS;
	latest_zero += TIME_SLACK_NS;

	return (struct jit_lifetime){
		.earliest_fork = jit->forked ? earliest_zero + (int64_t)jit->forked : 0,
		.earliest_start = jit->began ? earliest_zero + (int64_t)jit->began : 0,
		.latest_start = latest_zero + (int64_t)(jit->began ?: counts->last_time),
		.latest_end = latest_zero + (int64_t)(jit->ended ?: counts->last_time),
	};
}

/* Returns 1 if the recorded process still runs, 0 if none has its pid, and -ESTALE if a later one has. */
static int find_process(const struct search *search, struct jit_process *ret)
{
	const struct mapping *mapping = search->file->mappings[0];

	if (!boot_id_is_current(search->places->boot) || jit_process_read(mapping->pid, ret) < 0)
		return 0;
	if (ret->start_ns > jit_lifetime_of(search->places, mapping->jit).latest_start)
		return -ESTALE;
	return !mapping->jit->ended;
}

/* Returns 0 for a file that another process wrote. */
static enum certainty judge_by_times(const struct search *search, const struct file_state *file)
{
	const struct start *start = search->places->config.start;
	const struct jit *jit = search->file->mappings[0]->jit;
	struct jit_process process;
	struct jit_lifetime life;
	int running;

	if (start->ns == 0 || start->end_ns == 0)
		return search->places->config.options->trust_path ? CERTAINTY_CLAIM : 0;
	life = jit_lifetime_of(search->places, jit);
	running = find_process(search, &process);

	if (file->mtime_ns < (life.earliest_start ?: start->epoch_ns))
		return 0;
	if (running > 0)
		return file->mtime_ns >= process.start_ns - TIME_SLACK_NS ? CERTAINTY_PROOF : 0;
	if (file->mtime_ns <= life.latest_end)
		return CERTAINTY_PROOF;
	if (jit->ended || (running < 0 && file->mtime_ns >= process.start_ns - TIME_SLACK_NS))
		return 0;
	/*
	 * It ended at some time after the recording, and may have written until then. Another program's code
	 * would lie at other addresses, and name nothing. But the workers of one parent share their
	 * addresses.
	 */
	return !jit->parent || file->birth_ns <= life.latest_end ? CERTAINTY_LIKELY : 0;
}

/* `dump` is the mapping by which the process announced the file, or NULL for a map. */
static void offer_if_own(struct search *search, int fd, const struct mapping *dump)
{
	struct offer offer = {.fd = fd};
	struct file_state state;

	if (fd >= 0 && file_identify(fd, &state) >= 0 &&
	    (!dump || dump->plain || file_has_id(&state, &dump->file)))
		offer.certainty = judge_by_times(search, &state);
	if (fd >= 0 && !offer.certainty)
		close(fd);
	else
		search_offer(search, offer);
}

static void offer_jitdump(struct search *search, int root_fd)
{
	const struct mapping *process = search->file->mappings[0];
	const struct places *places = search->places;

	for (size_t i = 0; i < places->n_jitdumps; i++) {
		const struct mapping *dump = places->jitdumps[i];

		if (dump->pid == process->pid && dump->last_time >= process->jit->began &&
		    (!process->jit->ended || dump->first_time <= process->jit->ended))
			offer_if_own(search, open_in_root(root_fd, dump->path), dump);
	}
}

/* Whether all that the process wrote was captured, or went into a symbol file that the records name. */
static bool was_settled(const struct places *places, const struct mapping *process)
{
	const struct scan *scan = places->config.scan;

	for (size_t i = 0; process->jit->ended && i < scan->n_mappings; i++)
		if (scan->mappings[i]->over_jit && scan->mappings[i]->pid == process->pid)
			return true;
	return captured_followed_jit(places->config.captured, process);
}

void look_for_jit_on_host(struct search *search)
{
	const struct mapping *mapping = search->file->mappings[0];
	_cleanup_close_ int directory = -1;
	struct jit_process process;
	struct stat status;
	char name[32];

	if (search->places->other_pids || !mapping->jit)
		return;
	directory =
		open(search->artifact == ARTIFACT_JITDUMP ? "/" : "/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return;
	if (search->artifact == ARTIFACT_JITDUMP) {
		offer_jitdump(search, directory);
		return;
	}
	if (mapping->jit->superseded)
		return;
	/* While the process runs, its user is known, and anyone else's file is refused. */
	if (find_process(search, &process) > 0) {
		process.inner_pid = mapping->pid;
		offer_if_own(search, jit_open_map(directory, &process), NULL);
		return;
	}
	snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", mapping->pid);
	/* Afterwards its user is not known. But what `record` has turned down was not that user's. */
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid != 0 &&
	    status.st_uid != geteuid() && was_settled(search->places, mapping))
		return;
	offer_if_own(search, cache_open_file(directory, name), NULL);
}

void look_for_jit_in_process(struct search *search)
{
	const struct mapping *mapping = search->file->mappings[0];
	_cleanup_close_ int directory = -1;
	struct jit_process process;

	if (!mapping->jit || mapping->jit->superseded || find_process(search, &process) <= 0)
		return;
	if (search->artifact == ARTIFACT_JITDUMP) {
		directory = proc_open(mapping->pid, "root", O_PATH | O_DIRECTORY);
		if (directory >= 0)
			offer_jitdump(search, directory);
		return;
	}
	directory = jit_open_tmp(mapping->pid);
	offer_if_own(search, directory < 0 ? directory : jit_open_map(directory, &process), NULL);
}
