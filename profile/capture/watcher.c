/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/watcher.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/resource.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "profile/capture/jit-maps.h"
#include "profile/capture/seen-files.h"

#define PID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define TICK_MS 100
#define BATCH_PAUSE_US 500

struct watcher {
	const char *cache;
	struct sideband *sideband;
	uint32_t own_pid, perf_pid;
	int64_t start_ns;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* for all that follows, and for draining */
	bool stopping;
	struct seen_files seen;
	struct jit_maps jit_maps;
	uint8_t listed[PID_LIMIT / NBBY]; /* the processes whose mappings have been read */
};

static void take_mapping(struct watcher *watcher, struct live_process *process,
                         const struct live_record *record)
{
	const char *path = record->path;
	bool is_file = path[0] == '/' && path[1] != '/';

	/* The kernel's own pages are "[vdso]", "[vsyscall]" and the like. */
	if (strncmp(path, "[v", 2) == 0)
		return;
	if (!is_file || !seen_files_add(&watcher->seen, process, record))
		jit_maps_follow(&watcher->jit_maps, record->pid);
}

/* Copying every process's files could take gigabytes, so this waits until a process is seen to run. */
static void take_running_process(struct watcher *watcher, struct live_process *process, uint32_t pid)
{
	_cleanup_fclose_ FILE *maps = NULL;
	_cleanup_free_ char *line = NULL;
	char path[32];
	size_t size = 0;

	if (pid >= PID_LIMIT || isset(watcher->listed, pid))
		return;
	setbit(watcher->listed, pid);
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", pid);
	maps = fopen(path, "re");
	while (maps && getline(&line, &size, maps) > 0) {
		struct live_record record = {.pid = pid, .mapped_ns = watcher->start_ns, .synthesized = true};
		uint32_t major, minor;
		uint64_t inode;
		int path_at;

		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%" SCNx64 "-%*x %*c%*cx%*c %*x %" SCNx32 ":%" SCNx32 " %" SCNu64 " %n",
		           &record.address, &major, &minor, &inode, &path_at) != 4)
			continue;
		record.file = file_id_make(major, minor, inode, 0);
		record.path = line + path_at;
		take_mapping(watcher, process, &record);
	}
}

/* perf has many large libraries, which are in no danger. Those with samples are copied at the end. */
static void take_record(const struct sideband_record *record, void *userdata)
{
	_cleanup_(live_process_done) struct live_process process = {};
	struct watcher *watcher = userdata;

	if (record->pid == 0 || record->pid == watcher->own_pid || record->pid == watcher->perf_pid)
		return;
	if (!record->path) {
		take_running_process(watcher, &process, record->pid);
		return;
	}
	take_mapping(watcher, &process,
	             &(struct live_record){.pid = record->pid,
	                                   .address = record->start,
	                                   .length = record->end - record->start,
	                                   .file = record->file,
	                                   .path = record->path,
	                                   .mapped_ns = record->time_ns});
}

static void *watch(void *userdata)
{
	struct watcher *watcher = userdata;
	int64_t next_tick_ns = 0;

	for (bool stopping = false; !stopping;) {
		pthread_mutex_lock(&watcher->lock);
		sideband_drain(watcher->sideband, take_record, watcher);
		if (now_ns(CLOCK_MONOTONIC) >= next_tick_ns) {
			jit_maps_update(&watcher->jit_maps);
			next_tick_ns = now_ns(CLOCK_MONOTONIC) + TICK_MS * NS_PER_MS;
		}
		stopping = watcher->stopping;
		pthread_mutex_unlock(&watcher->lock);

		/* This bounds our wake-ups on a busy machine. */
		usleep(BATCH_PAUSE_US);
		sideband_wait(watcher->sideband, TICK_MS);
	}
	return NULL;
}

int watcher_new(const struct perf_target *target, const char *cache, struct watcher **ret)
{
	_cleanup_free_ struct watcher *watcher = calloc(1, sizeof(*watcher));
	int r;

	if (!watcher)
		return log_oom();
	watcher->cache = cache;
	watcher->own_pid = (uint32_t)getpid();
	pthread_mutex_init(&watcher->lock, NULL);
	r = sideband_open(target, &watcher->sideband);
	if (r < 0)
		return log_error_errno(r, "Cannot prepare to watch the recording: %m");
	*ret = TAKE_PTR(watcher);
	return 0;
}

void watcher_start(struct watcher *watcher, pid_t perf, int64_t start_ns)
{
	struct rlimit limit;
	int r;

	if (!watcher)
		return;
	watcher->perf_pid = (uint32_t)perf;
	watcher->start_ns = start_ns;
	/* Each file that waits for its copy is open. perf has started, and keeps the limit that it was given.
	 */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

	r = copier_start(watcher->cache, &watcher->seen.copier);
	if (r >= 0)
		r = -pthread_create(&watcher->thread, NULL, watch, watcher);
	if (r < 0)
		log_warning_errno(r, "Cannot start a thread, so binaries are copied only at the end: %m");
	watcher->started = r >= 0;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	if (watcher->started) {
		pthread_mutex_lock(&watcher->lock);
		watcher->stopping = true;
		pthread_mutex_unlock(&watcher->lock);
		sideband_wake(watcher->sideband);
		pthread_join(watcher->thread, NULL);
	}
	copier_free(watcher->seen.copier);
	seen_files_done(&watcher->seen);
	jit_maps_done(&watcher->jit_maps);
	sideband_free(watcher->sideband);
	free(watcher);
}

void watcher_catch_up(struct watcher *watcher)
{
	if (!watcher || !watcher->started)
		return;
	pthread_mutex_lock(&watcher->lock);
	sideband_drain(watcher->sideband, take_record, watcher);
	jit_maps_update(&watcher->jit_maps);
	pthread_mutex_unlock(&watcher->lock);
	copier_wait(watcher->seen.copier);
}

/* It has read only some of the running processes, so it does not speak for perf's synthesized records. */
void watcher_answer(struct watcher *watcher, const struct scan *scan)
{
	if (!watcher)
		return;
	pthread_mutex_lock(&watcher->lock);
	for (size_t i = 0; i < scan->n_mappings && sideband_is_complete(watcher->sideband); i++)
		if (mapping_is_open(scan->mappings[i]) && !scan->mappings[i]->synthesized)
			seen_files_answer(&watcher->seen, scan->mappings[i]);
	pthread_mutex_unlock(&watcher->lock);
}

int watcher_open(struct watcher *watcher, const struct mapping *mapping)
{
	int fd;

	if (!watcher)
		return -ENOENT;
	pthread_mutex_lock(&watcher->lock);
	if (mapping->kind == MMAP_ANONYMOUS)
		fd = jit_maps_open(&watcher->jit_maps, mapping->pid);
	else
		fd = seen_files_open(&watcher->seen, mapping);
	pthread_mutex_unlock(&watcher->lock);
	return fd;
}
