/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record.h"
#include "profile/cache/ask-perf.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>

#include "lib/clock.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"
#include "lib/long-run.h"
#include "lib/work-queue.h"
#include "profile/capture/parts.h"
#include "profile/capture/perf-child.h"
#include "profile/pipeline/record-stream.h"
#include "profile/repair/host.h"

/* A part is opened at once, since perf may remove it before its turn, and the next one builds on it. */
#define MAX_OPEN_PARTS 256

#define NEXT_NOT_KNOWN (-2)
#define MAX_WAIT_FOR_ROUND_NS (30 * NS_PER_SECOND)
#define WAIT_STEP_USEC 5000

enum recorder_descriptor {
	POLL_SIGNALS,
	POLL_PARTS,
	POLL_FINISHED,
	POLL_STREAM,
	POLL_COUNT = POLL_STREAM + STREAM_POLL_COUNT,
};

/* The main thread's. It passes on signals and takes perf's files, while the queue finishes them. */
struct recorder {
	const struct record_options *options;
	struct record_session session;
	struct output output;
	struct perf_output written;
	struct perf_child perf;
	struct parts parts;
	size_t n_parts;
	struct part_job *newest; /* until it has been given the file that follows it */
	struct work_queue *queue;
	struct record_stream *stream; /* if the output is a pipe or a device */
	int spool_fd;                 /* what perf writes to if standard output is a file */
	int error;                    /* the first, which has been logged */
};

struct part_job {
	struct work_item item;
	struct recorder *recorder;
	int fd, result;
	atomic_int next_fd;
	pid_t perf;
	int64_t ended_ns, deadline_ns; /* on the wall clock, and on the monotonic one */
	char path[];
};

static void recorder_done(struct recorder *recorder)
{
	struct record_session *session = &recorder->session;

	work_queue_free(recorder->queue);
	record_stream_free(recorder->stream);
	watcher_stop(&session->watcher);
	capture_run_end(session->cache, &session->run, session->keeps_index);
	carry_done(&session->carry);
	seam_done(&session->seam);
	unpacker_done(&session->unpacker);
	retention_done(&session->retention);
	stats_done(&session->modules);
	cache_free(session->cache);
	output_done(&recorder->output);
	closep(&recorder->spool_fd);
	closep(&recorder->parts.fd);
}

static int open_path(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

/* perf reads all its rings once more after a switch, before it sleeps. Returns its new file, or -1. */
static int wait_for_next_round(const struct part_job *job)
{
	while (job->next_fd != -1 && now_ns(CLOCK_MONOTONIC) < job->deadline_ns &&
	       (job->next_fd == NEXT_NOT_KNOWN || proc_is_busy((uint32_t)job->perf)))
		usleep(WAIT_STEP_USEC);
	return job->next_fd >= 0 ? job->next_fd : -1;
}

static void run_part(void *userdata)
{
	struct part_job *job = userdata;
	struct record_session *session = &job->recorder->session;
	struct record_file file = {
		.recording = RECORDING_INIT, .path = job->path, .is_part = true, .ended_ns = job->ended_ns};
	int fd = job->fd >= 0 ? job->fd : open_path(job->path);

	if (fd < 0) {
		job->result = fd == -ENOENT ? 0 : log_error_errno(fd, "Cannot open %s: %m", job->path);
		return;
	}
	job->result = recording_adopt(&file.recording, fd, job->path);
	if (job->result >= 0 && session->watcher.event != 0 &&
	    !events_have_id(&file.recording.perfdata->events, session->watcher.event))
		job->result = log_error_errno(EBUSY, "%s is from another recorder with the same output.",
		                              job->path);
	if (job->result >= 0) {
		file.next_fd = wait_for_next_round(job);
		job->result = record_finish_file(session, &file);
	}
	recording_close(&file.recording);
	/* The next part may be hours away. */
	malloc_trim(0);
}

static void run_removal(void *userdata)
{
	struct part_job *job = userdata;

	retention_remove(&job->recorder->session.retention, job->path);
}

static void part_done(void *userdata)
{
	struct part_job *job = userdata;

	job->recorder->error = job->recorder->error ?: job->result;
	if (job->recorder->newest == job)
		job->recorder->newest = NULL;
	if (job->next_fd >= 0)
		close(job->next_fd);
	free(job);
}

static void give_next_file(struct recorder *recorder, int fd)
{
	TAKE_PTR(recorder->newest)->next_fd = fd;
}

static void take_parts(struct recorder *recorder)
{
	char path[PATH_MAX];

	for (enum part_news news; (news = parts_next(&recorder->parts, path));) {
		size_t path_size = strlen(path) + 1;
		struct part_job *job = malloc(sizeof(*job) + path_size);

		if (!job) {
			recorder->error = log_oom();
			continue;
		}
		*job = (struct part_job){
			.item = {.run = news == PART_CLOSED ? run_part : run_removal,
		                 .done = part_done,
		                 .userdata = job},
			.recorder = recorder,
			.fd = -1,
			.next_fd = NEXT_NOT_KNOWN,
			.perf = recorder->perf.pid,
			.ended_ns = now_ns(CLOCK_REALTIME),
			.deadline_ns = now_ns(CLOCK_MONOTONIC) + MAX_WAIT_FOR_ROUND_NS,
		};
		if (news == PART_CLOSED) {
			if (work_queue_backlog(recorder->queue) < MAX_OPEN_PARTS)
				job->fd = open_path(path);
			if (recorder->newest)
				give_next_file(recorder,
				               job->fd < 0 ? -1 : fcntl(job->fd, F_DUPFD_CLOEXEC, 3));
			recorder->newest = job;
			recorder->n_parts++;
			watcher_tell(&recorder->session.watcher, WATCHER_PART_ENDED, 0);
		}
		memcpy(job->path, path, path_size);
		work_queue_add(recorder->queue, &job->item);
	}
}

static void find_next_file(struct recorder *recorder)
{
	int fd = recorder->newest ? parts_open_current(&recorder->parts) : -1;

	if (fd >= 0)
		give_next_file(recorder, fd);
}

static int find_own_file(struct recorder *recorder, char path[static PATH_MAX])
{
	struct watcher_handle *watcher = &recorder->session.watcher;
	const char *output = recorder->options->output;

	watcher_catch_up(watcher, false);
	snprintf(path, PATH_MAX, "%s", output);
	if (watcher->event ? file_has_event(path, watcher->event) : perf_output_is_new(&recorder->written))
		return 0;
	if (watcher->event == 0)
		return recorder->perf.status != 0
		               ? -ESRCH
		               : log_error_errno(ESRCH, "perf has not written %s, so nothing is repaired",
		                                 output);

	snprintf(path, PATH_MAX, "%s" MOVED_OUTPUT_SUFFIX, output);
	if (!file_has_event(path, watcher->event))
		return log_error_errno(ESRCH, "%s no longer holds this recording, so nothing is repaired",
		                       output);
	log_warning("Another recorder has taken %s, so this recording is now %s", output, path);
	return 0;
}

static int finish_single_file(struct recorder *recorder)
{
	struct record_file file = {.recording = RECORDING_INIT,
	                           .path = recorder->options->output,
	                           .ended_ns = now_ns(CLOCK_REALTIME)};
	char path[PATH_MAX];
	int r;

	if (recorder->spool_fd >= 0) {
		if (lseek(recorder->spool_fd, 0, SEEK_END) <= 0)
			return 0;
		r = recording_adopt(&file.recording, TAKE_FD(recorder->spool_fd), "perf's output");
		file.recording.spooled = true;
	} else {
		file.path = path;
		r = find_own_file(recorder, path) ?: recording_open(&file.recording, path);
	}
	if (r >= 0)
		r = record_finish_file(&recorder->session, &file);
	recording_close(&file.recording);
	return r;
}

static void follow_perf(struct recorder *recorder)
{
	struct pollfd polled[POLL_COUNT] = {
		[POLL_SIGNALS] = {.fd = recorder->perf.signal_fd, .events = POLLIN},
		[POLL_PARTS] = {.fd = recorder->parts.fd, .events = POLLIN},
		[POLL_FINISHED] = {.fd = work_queue_fd(recorder->queue), .events = POLLIN},
	};
	bool stopped = false;

	while (!perf_child_has_ended(&recorder->perf)) {
		if (recorder->stream)
			record_stream_prepare_poll(recorder->stream, polled + POLL_STREAM);
		if (poll(polled, recorder->stream ? POLL_COUNT : POLL_STREAM, -1) < 0)
			continue;
		take_parts(recorder);
		find_next_file(recorder);
		work_queue_collect(recorder->queue, 0);
		if (recorder->stream && !record_stream_dispatch(recorder->stream, polled + POLL_STREAM) &&
		    !TAKE_VALUE(stopped, true))
			kill(recorder->perf.pid, SIGTERM);
	}
	recorder->session.watcher.perf_ended = true;
	watcher_tell(&recorder->session.watcher, WATCHER_PERF_ENDED, 0);
	take_parts(recorder);
	if (recorder->newest)
		give_next_file(recorder, -1);
	while (work_queue_backlog(recorder->queue) > 0)
		work_queue_collect(recorder->queue, -1);
}

/* Gives the descriptor that perf is to write to, or -1 if it is to open the output itself. */
static int prepare_output(struct recorder *recorder, int *ret_fd)
{
	const char *path = recorder->options->output;
	struct stat status;
	int ends[2], r;

	if (!recorder->output.is_stream)
		return recorder->options->arguments->in_parts ? parts_watch(&recorder->parts, path) : 0;
	/* Nobody waits for a file, and a whole recording can be repaired better than a stream. */
	if ((streq(path, "-") ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) == 0 &&
	    S_ISREG(status.st_mode)) {
		recorder->spool_fd = spool_open();
		*ret_fd = recorder->spool_fd < 0 ? -1 : fcntl(recorder->spool_fd, F_DUPFD_CLOEXEC, 3);
		return MIN(recorder->spool_fd, 0);
	}
	r = output_open(&recorder->output);
	if (r < 0)
		return r;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return log_error_errno(errno, "Cannot create a pipe: %m");
	*ret_fd = ends[1];
	return record_stream_new(&recorder->session, ends[0], &recorder->output, &recorder->stream);
}

static int start_watcher(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct record_session *session = &recorder->session;
	_cleanup_free_ char *directory = NULL;
	struct cache *target;
	int r;

	if (perf_cache_find(&directory) < 0 || cache_new(directory, CACHE_CHECK_ALL, &session->cache) < 0)
		return log_oom();
	target = options->keep ? session->cache : NULL;
	session->retention = (struct retention){.cache = target,
	                                        .max_parts = options->arguments->max_parts,
	                                        .max_bytes = options->max_cache_bytes};
	r = capture_run_create(target, &session->run);
	if (r < 0)
		return log_error_errno(r, "Cannot create an index of what is captured: %m");
	return watcher_start(&(struct watcher_config){.target = options->arguments->target,
	                                              .cache = target,
	                                              .run = &session->run,
	                                              .output = recorder->written,
	                                              .output_is_stream = recorder->output.is_stream,
	                                              .recorder = getpid()},
	                     &session->watcher);
}

static int start_perf(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct record_session *session = &recorder->session;
	_cleanup_close_ int output_fd = -1;
	int r;

	/* perf would follow any link. The watcher is forked before there is a thread. */
	r = output_find(&recorder->output, options->output) ?: start_watcher(recorder)
	            ?: prepare_output(recorder, &output_fd);
	if (r < 0)
		return r;
	r = work_queue_new(&recorder->queue);
	if (r < 0)
		return log_error_errno(r, "Cannot start a thread: %m");
	if (carry_add_running(&session->carry, &options->arguments->target) < 0)
		return log_oom();

	host_list_modules(&session->modules);
	session->start = start_mark();
	r = perf_child_start(&recorder->perf, output_fd < 0 ? options->output : "-", output_fd,
	                     options->arguments->perf);
	if (options->arguments->in_parts)
		prepare_memory_for_long_run();
	if (r >= 0)
		watcher_tell(&session->watcher, WATCHER_PERF_STARTED, (uint64_t)recorder->perf.pid);
	return r;
}

int record_run(const struct record_options *options)
{
	struct recorder recorder = {
		.options = options,
		.session = {.options = options, .run = CAPTURE_RUN_INIT, .watcher = WATCHER_HANDLE_INIT},
		.output = OUTPUT_INIT,
		.written = perf_output_make(options->output),
		.parts.fd = -1,
		.spool_fd = -1,
	};
	int r = perf_check_rights() ?: start_perf(&recorder);
	bool reader_left = false;

	if (r == 0) {
		follow_perf(&recorder);
		if (recorder.stream)
			r = record_stream_finish(recorder.stream);
		else if (recorder.n_parts == 0)
			r = finish_single_file(&recorder);
		reader_left = recorder.stream && r == -EPIPE;
	}
	recorder_done(&recorder);
	/* So would perf end. */
	if (reader_left)
		return die_of_signal(SIGPIPE);
	return perf_child_pass_on_status(&recorder.perf) ?: recorder.error ?: r;
}
