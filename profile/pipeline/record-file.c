/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record-file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "lib/log.h"
#include "profile/pipeline/keep.h"
#include "profile/repair/faults.h"
#include "profile/repair/host.h"

/* With --switch-max-files, perf removes a part whether or not we are done with it. */
static bool was_removed(const struct record_file *file)
{
	return file->is_part && access(file->path, F_OK) < 0 && errno == ENOENT;
}

static int write_standalone(struct record_session *session, struct perfdata *perfdata, bool unpacks, int fd)
{
	const struct record_editor carry = carry_make_editor(&session->carry, perfdata);
	struct record_editor editor = seam_make_editor(&session->seam);

	editor.next = &carry;
	(void)signal(SIGXFSZ, SIG_IGN);
	perfdata->unpacker = unpacks ? &session->unpacker : NULL;
	return perfdata_write_part(perfdata, perfdata->parts, &(struct rewrite){.editors = &editor}, fd);
}

/* The zstd stream can be read only once. If the writing failed halfway, no later part could be unpacked. */
static int open_replacement(const struct record_file *file, struct staging *staging)
{
	const struct part *part = file->recording.perfdata->parts;
	int r = part->name ? staging_open_at(staging, file->recording.fd, part->name, false)
	                   : staging_open(staging, file->path, false);

	if (r >= 0 && fallocate(staging->fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)part->size) < 0 &&
	    errno != EOPNOTSUPP)
		return -errno;
	return r;
}

static int replace_original(const struct record_file *file, struct staging *staging)
{
	int original = file->recording.perfdata->parts->fd;
	struct stat status;

	if (fstat(staging->fd, &status) < 0 || ftruncate(staging->fd, status.st_size) < 0)
		return -errno;
	return copy_attributes(original, staging->fd) ?: copy_permissions(original, staging->fd, true)
	                                                         ?: staging_replace(staging, original);
}

/*
 * Rewrites the file with clean seams, the carried processes and a zstd stream of its own, and opens that in
 * its place. It does so even if the new file cannot be kept, since the next part builds on it. `ret_error`
 * then says why.
 */
static int make_standalone(struct record_session *session, struct record_file *file, int *ret_error)
{
	struct recording *recording = &file->recording;
	bool unpacks = file->is_part && recording->perfdata->chunk_limit > 0, in_place = !recording->spooled;
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	const char *name = recording->name;
	_cleanup_close_ int fd = -1;
	int r;

	if (file->is_part && seam_find(&session->seam, recording->perfdata, file->next_fd) < 0)
		return log_oom();
	r = unpacks || seam_changes_part(&session->seam) ? true : carry_is_needed(&session->carry, recording);
	if (r <= 0) {
		session->carry.added = true;
		return r;
	}
	*ret_error = in_place ? open_replacement(file, &staging) : 0;
	if (*ret_error < 0)
		fd = memfd_create("part", MFD_CLOEXEC);
	else
		fd = in_place ? fcntl(staging.fd, F_DUPFD_CLOEXEC, 3) : spool_open();
	r = fd < 0 ? -errno : write_standalone(session, recording->perfdata, unpacks, fd);
	if (r < 0)
		return recording_log_error(recording, r);
	if (in_place && *ret_error == 0)
		*ret_error = replace_original(file, &staging);
	session->seam.settled = *ret_error == 0 || *ret_error == -ESTALE || was_removed(file);

	if (recording->perfdata->is_directory) {
		close(fd);
		fd = fcntl(recording->fd, F_DUPFD_CLOEXEC, 3);
	}
	recording_close(recording);
	*recording = (struct recording){.fd = -1, .spooled = !in_place};
	return recording_adopt(recording, TAKE_FD(fd), name);
}

/* perf lists the modules that are loaded at the start, but cannot read the ID of each from its file. */
static int store_modules(const struct record_session *session, const struct scan *scan, struct stats *stats)
{
	for (size_t i = 0; i < scan->n_mappings; i++) {
		const struct mapping *mapping = scan->mappings[i];
		char name[MODULE_NAME_SIZE];
		struct build_id id;

		if (mapping->kind != MMAP_MODULE || mapping->guest || mapping->had_id ||
		    !module_name(mapping->path, name) || !stats_get_module(&session->modules, name, &id))
			continue;
		if (stats_set_module(stats, name, &id) < 0)
			return log_oom();
	}
	return 0;
}

static int gather_stats(struct record_session *session, struct analysis *analysis,
                        struct record_result *result)
{
	struct stats *stats = &analysis->recording.perfdata->stats;

	start_mark_end(&session->start);
	analysis->start = session->start;
	stats_done(stats);
	*stats = (struct stats){.kernel = host_build_id(NULL)};
	start_store(&session->start, stats);
	result->why_no_faults =
		faults_find(&analysis->scan, session->options->socket, session->watcher.perf_ended, stats);
	return store_modules(session, &analysis->scan, stats);
}

static int keep_and_write(const struct record_session *session, const struct record_file *file,
                          struct analysis *analysis)
{
	const struct record_options *options = session->options;
	struct stats *stats = &analysis->recording.perfdata->stats;
	int r;

	r = analysis_keep(analysis, &(struct keep_options){.target = options->keep ? session->cache : NULL,
	                                                   .output = file->streamed ? NULL : file->path,
	                                                   .leave_records = !options->fix || file->streamed});
	if (r < 0)
		return r;
	if (!file->streamed)
		return analysis_write(analysis, &(struct write_options){.input = file->path,
		                                                        .stats = stats,
		                                                        .id_table = true,
		                                                        .is_part = file->is_part});
	file->streamed->has_faults = stats->has_faults;
	file->streamed->faults = stats->faults;
	file->streamed->has_lost = stats->has_lost;
	file->streamed->lost = stats->lost;
	return 0;
}

static int finish(struct record_session *session, struct record_file *file, struct analysis *analysis)
{
	const struct record_options *options = session->options;
	const struct resolve_options resolve = {.socket = options->socket, .cache = session->cache};
	struct record_result result = {.path = file->path, .is_part = file->is_part, .analysis = analysis};
	struct scan *scan = &analysis->scan;
	int r, rewrite_error = 0;

	r = file->streamed ? 0 : make_standalone(session, file, &rewrite_error);
	analysis->recording = TAKE_VALUE(file->recording, (struct recording)RECORDING_INIT);
	if (r >= 0)
		r = analysis_scan(analysis, SCAN_SAMPLES_ALL);
	if (r < 0)
		return r;

	watcher_tell(&session->watcher, WATCHER_EVENT, perfdata_any_event(analysis->recording.perfdata));
	watcher_catch_up(&session->watcher, true);
	r = gather_stats(session, analysis, &result)
	            ?: captured_open(session->cache, &session->run, scan, &analysis->captured);
	if (r >= 0 && options->fix && !file->streamed)
		r = analysis_resolve(analysis, &resolve);
	for (size_t i = 0; options->arguments->cache_all && i < scan->n_mappings; i++)
		scan->mappings[i]->hits.needed = true;
	if (r >= 0)
		r = analysis_take_stock(analysis, &(struct places_config){.options = &resolve});
	if (r >= 0 && file->is_part && session->carry.added)
		r = carry_take_over(&session->carry, scan);
	carry_note_leaving(&session->carry, session->seam.leaving, session->seam.n_leaving);
	/* Of two parts that end within 10 ms, perf gives the second the name of the first. */
	if (r < 0 || was_removed(file) || (file->is_part && rewrite_error == -ESTALE))
		return r;
	if (rewrite_error < 0)
		return log_error_errno(rewrite_error, "Cannot write %s: %m", file->path);

	r = keep_and_write(session, file, analysis);
	if (r < 0)
		return was_removed(file) ? 0 : r;
	result.fixed_in_stream = file->streamed ? file->streamed->fixed : 0;
	return analysis_measure(analysis) ?: options->report(&result, options->userdata);
}

int record_finish_file(struct record_session *session, struct record_file *file)
{
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	int r = finish(session, file, &analysis);

	seam_release(&session->seam);
	retention_add(&session->retention, file->path, &analysis);
	if (retention_trim(&session->retention, session->run.id, file->ended_ns - file_clock_lag()))
		watcher_tell(&session->watcher, WATCHER_CACHE_TRIMMED, 0);

	/* The index of a long run must not grow, so there a part that has failed is given up. */
	session->keeps_index |= !session->options->fix || file->streamed ||
	                        ((r < 0 || analysis.kept.error < 0) && session->watcher.perf_ended);
	if (file->is_part && !session->keeps_index)
		watcher_tell(&session->watcher, WATCHER_RELEASE, analysis.scan.counts.last_time);
	return r;
}
