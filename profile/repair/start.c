/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/start.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "lib/clock.h"
#include "lib/fileid/proc.h"
#include "lib/fileid/rule.h"
#include "profile/recording/tasks.h"
#include "profile/repair/host.h"

/* From the creation of the file to the first record. */
#define MAX_STARTUP_NS (60 * NS_PER_SECOND)

/* On a busy virtual machine, the clock that stamps files can stand still for many ticks. */
#define MAX_STALL_NS (100 * NS_PER_MS)

/* Two readings of the boot's time differ by this much without anyone having set the clock. */
#define MAX_JITTER_NS NS_PER_MS

/* Larger times are corrupt. Below it, sums and differences cannot overflow. */
#define MAX_TIME (INT64_MAX / 2)

const char *start_basis_name(enum start_basis basis)
{
	static const char *const names[] = {
		[START_STORED] = "stored",           [START_CLOCK_DATA] = "clock-data",
		[START_FILE_TIMES] = "file-times",   [START_BOOT_CLOCK] = "boot-clock",
		[START_MAPPED_FILE] = "mapped-file",
	};

	return names[basis];
}

/* Whether the file was being written from before its first record until after its last. */
static bool file_spans_records(const struct start_evidence *e, int64_t shift, int64_t slack)
{
	int64_t lead = e->first - shift - e->created;

	return e->created > 0 && lead >= -slack && lead <= MAX_STARTUP_NS + slack &&
	       e->modified + MAX_STALL_NS + slack >= e->last - shift;
}

static bool is_original(const struct start_evidence *e, int64_t slack)
{
	return file_spans_records(e, 0, slack) || file_spans_records(e, e->suspended, slack);
}

/* perf goes on recording while it rotates its output, so a later part is created after its first records. */
static bool is_later_part(const struct start_evidence *e, int64_t slack)
{
	return e->created > e->first && e->created - e->first <= MAX_STARTUP_NS && e->created <= e->last &&
	       e->modified + MAX_STALL_NS + slack >= e->last;
}

struct start start_from_evidence(const struct start_evidence *e)
{
	int64_t drift = (e->now - e->first + e->suspended) / CLOCK_DRIFT_DIVISOR;
	int64_t margin = drift + e->suspended + e->lag;

	/* No file is older than its last record. If this one seems to be, the wall clock has been set. */
	if (e->first > 0 && e->last <= e->now + margin && e->last - margin <= e->modified + MAX_STALL_NS) {
		if (is_original(e, 0))
			return (struct start){.basis = START_FILE_TIMES,
			                      .ns = MAX(e->created, e->first - margin),
			                      .end_ns = e->modified,
			                      .this_boot = true};
		if (is_original(e, drift) || is_later_part(e, drift) || e->newest_birth > e->boot ||
		    e->process_lives)
			return (struct start){.basis = START_BOOT_CLOCK,
			                      .ns = e->first - margin,
			                      .end_ns = e->last + drift,
			                      .this_boot = true};
	}
	/* A file from the future shows that the clock was set back, and nothing says how far. */
	if (e->newest_birth_less_delay > 0 && MAX(e->modified, e->newest_birth) <= e->now)
		return (struct start){.basis = START_MAPPED_FILE, .ns = e->newest_birth_less_delay};
	return (struct start){};
}

static int64_t plausible(int64_t time_ns)
{
	return time_ns >= NS_PER_SECOND && time_ns < MAX_TIME ? time_ns : 0;
}

static void add_file_times(const struct perfdata *perfdata, struct start_evidence *evidence)
{
	for (size_t i = 0; i < perfdata->n_parts; i++) {
		struct statx status;

		if (statx(perfdata->parts[i].fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status) < 0)
			continue;
		if (i == 0 && (status.stx_mask & STATX_BTIME))
			evidence->created = plausible(statx_ns(status.stx_btime));
		evidence->modified = MAX(evidence->modified, plausible(statx_ns(status.stx_mtime)));
	}
}

static void add_births(const struct scan *scan, struct start_evidence *evidence)
{
	for (size_t i = 0; i < scan->n_mappings; i++) {
		const struct mapping *mapping = scan->mappings[i];
		_cleanup_file_ struct open_file file = {.fd = -1};
		int64_t birth, delay;

		if (!mapping_has_identity(scan->mappings[i]) || mapping->file.generation == 0 ||
		    mapping->first_time == 0 || open_file_at(&file, mapping->path) ||
		    !file_has_id(&file.state, &mapping->file) || !file.state.has_generation)
			continue;
		birth = plausible(file.state.birth_ns);
		delay = (int64_t)(mapping->first_time - scan->counts.first_time);
		evidence->newest_birth = MAX(evidence->newest_birth, birth);
		evidence->newest_birth_less_delay =
			MAX(evidence->newest_birth_less_delay, birth - delay - delay / CLOCK_DRIFT_DIVISOR);
	}
}

/* The address of a 64-bit process's vdso is drawn at exec, so no other boot repeats it with the same pid. */
static bool recorded_process_lives(const struct scan *scan)
{
	_cleanup_(task_facts_done) struct task_facts vdsos = {};

	if (tasks_read_vdsos(scan->recording, &vdsos) < 0 || vdsos.n_facts == 0)
		return false;
	for (const struct task_fact *vdso = vdsos.facts; vdso < vdsos.facts + vdsos.n_facts; vdso++) {
		_cleanup_(proc_maps_done) struct proc_maps maps = {};
		uint32_t pid = (uint32_t)vdso->pid;
		struct proc_status status;

		if (pid != 0 && vdso->value > UINT32_MAX && proc_read_status(pid, &status) >= 0 &&
		    status.randomized && proc_maps_read(pid, &maps) >= 0 && maps.vdso == vdso->value)
			return true;
	}
	return false;
}

static struct start infer(const struct scan *scan, bool same_kernel, int64_t boot)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	const struct events *events = &perfdata->events;
	const struct record_counts *counts = &scan->counts;
	struct start_evidence evidence = {.boot = boot, .lag = file_clock_lag()};
	struct start start;
	int64_t zero;

	if (counts->first_time == 0 || counts->last_time > MAX_TIME)
		return (struct start){};
	if (same_kernel && host_clock_zero(events->use_clock_id ? events->clock_id : -1, &zero) >= 0) {
		evidence.first = zero + (int64_t)counts->first_time;
		evidence.last = zero + (int64_t)counts->last_time;
	}
	evidence.now = now_ns(CLOCK_REALTIME);
	evidence.suspended = -now_ns(CLOCK_MONOTONIC);
	evidence.suspended += now_ns(CLOCK_BOOTTIME);
	add_file_times(perfdata, &evidence);

	start = start_from_evidence(&evidence);
	if (!start.this_boot) {
		add_births(scan, &evidence);
		evidence.process_lives = evidence.first > 0 && recorded_process_lives(scan);
		start = start_from_evidence(&evidence);
	}
	start.epoch_ns = start.this_boot ? boot : 0;
	return start;
}

static void set_back(struct start *start, int64_t step_ns)
{
	if (step_ns <= MAX_JITTER_NS)
		return;
	step_ns = MIN(step_ns, start->ns - 1);
	start->ns -= step_ns;
	start->set_back_ns += step_ns;
}

void start_follow_clock(struct start *start, int64_t epoch_ns)
{
	if (start->epoch_ns == 0 || start->epoch_ns - epoch_ns <= MAX_JITTER_NS)
		return;
	set_back(start, start->epoch_ns - epoch_ns);
	start->epoch_ns = epoch_ns;
}

/*
 * For a start that comes without the boot's time. The recording's clock read `time` at the start or soon
 * after it. If today's wall clock puts that before the start by more than it can drift, it was set back.
 */
static void compare_clocks(struct start *start, const struct events *events, uint64_t time)
{
	int64_t zero, reckoned, drift;

	if (time >= MAX_TIME / 2 || !plausible((int64_t)time) ||
	    host_clock_zero(events->use_clock_id ? events->clock_id : -1, &zero) < 0)
		return;
	reckoned = zero + (int64_t)time;
	drift = MAX(now_ns(CLOCK_REALTIME) - reckoned, 0) / CLOCK_DRIFT_DIVISOR + file_clock_lag();
	if (reckoned + drift < start->ns)
		set_back(start, start->ns - reckoned + drift);
}

static struct start stored_start(const struct scan *scan, bool this_boot, int64_t boot)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	const struct stats *stats = &perfdata->stats;
	struct start start = {.basis = START_STORED,
	                      .ns = stats->start_ns,
	                      .end_ns = stats->end_ns,
	                      .this_boot = this_boot};

	if (this_boot && stats->epoch_ns > 0) {
		start.epoch_ns = stats->epoch_ns;
		start_follow_clock(&start, boot);
	} else if (this_boot) {
		compare_clocks(&start, &perfdata->events, scan->counts.first_time);
		start.epoch_ns = boot;
	} else if (!id128_is_null(stats->boot)) {
		/* An earlier boot ended before this one began, whatever the clock says. */
		set_back(&start, start.ns - boot);
	}
	return start;
}

static struct start clock_data_start(const struct scan *scan, bool same_kernel, int64_t boot)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	int64_t span = (int64_t)(scan->counts.last_time - scan->counts.first_time);
	struct start start = {
		.basis = START_CLOCK_DATA,
		.ns = perfdata->clock_start_ns - file_clock_lag(),
		.end_ns = perfdata->clock_start_ns + span + MAX_STARTUP_NS,
		.this_boot = same_kernel && perfdata->clock_start_ns > boot,
	};

	if (start.this_boot) {
		compare_clocks(&start, &perfdata->events, perfdata->clock_reference_ns);
		start.epoch_ns = boot;
	}
	return start;
}

struct start start_find(const struct scan *scan)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	const struct stats *stats = &perfdata->stats;
	int64_t boot = boot_time_ns();
	uint64_t span = scan->counts.last_time - scan->counts.first_time;
	struct utsname host = {};
	bool this_boot, same_kernel;

	(void)uname(&host);
	this_boot = boot_id_is_current(stats->boot);
	same_kernel = !perfdata->release || streq(perfdata->release, host.release);

	if (!this_boot && perfdata->hostname && !streq(perfdata->hostname, host.nodename))
		return (struct start){.other_host = true};
	if (stats->start_ns > 0)
		return stored_start(scan, this_boot, boot);
	if (plausible(perfdata->clock_start_ns) && perfdata->clock_start_ns < MAX_TIME / 2 && span < MAX_TIME)
		return clock_data_start(scan, same_kernel, boot);
	return infer(scan, same_kernel && (this_boot || id128_is_null(stats->boot)), boot);
}

/* Waits for the next tick of the clock that stamps files: all changes so far are then before the start. */
struct start start_mark(void)
{
	struct start start = {.basis = START_STORED, .this_boot = true, .epoch_ns = boot_time_ns()};
	int64_t now = now_ns(CLOCK_REALTIME);

	host_watch_mounts();
	for (int i = 0; i < 100 && (start.ns = now_ns(CLOCK_REALTIME_COARSE)) <= now; i++)
		usleep(1000);
	return start;
}

void start_mark_end(struct start *start)
{
	start_follow_clock(start, boot_time_ns());
	start->end_ns = now_ns(CLOCK_REALTIME);
}

int start_clock_zero(const struct scan *scan, const struct start *start, int64_t *ret)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	const struct events *events = &perfdata->events;

	if (plausible(perfdata->clock_start_ns) && perfdata->clock_reference_ns < MAX_TIME)
		*ret = perfdata->clock_start_ns - (int64_t)perfdata->clock_reference_ns;
	else if (plausible(perfdata->stats.clock_zero_ns))
		*ret = perfdata->stats.clock_zero_ns;
	else if (!start->this_boot || host_clock_zero(events->use_clock_id ? events->clock_id : -1, ret) < 0)
		return -ENODATA;
	return 0;
}

void start_store(const struct start *start, struct stats *stats)
{
	if (!start->this_boot)
		return;
	stats->start_ns = start->ns;
	stats->end_ns = start->end_ns;
	stats->epoch_ns = start->epoch_ns;
	stats->boot = boot_id_current();
}
