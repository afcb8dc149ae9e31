/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/write.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>

#include "lib/clock.h"
#include "lib/fileid/copy.h"
#include "lib/log.h"
#include "profile/recording/progress.h"
#include "profile/recording/series.h"
#include "profile/repair/edits.h"
#include "profile/repair/id-table.h"

#define MAX_DEPTH 4

struct write_job {
	struct recording *recording;
	struct perfdata *perfdata;
	struct rewrite rewrite;
	struct output output;
	bool is_part;
};

/* ext4 writes faster into space that is reserved in one go. Other file systems would lose by it. */
static int write_part(struct write_job *job, struct part *part, int fd, bool in_place)
{
	struct statfs filesystem;
	bool reserved = fstatfs(fd, &filesystem) == 0 && filesystem.f_type == EXT4_SUPER_MAGIC &&
	                fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)part->size) == 0;
	int r = perfdata_write_part(job->perfdata, part, &job->rewrite, fd);

	if (r >= 0 && reserved && ftruncate(fd, lseek(fd, 0, SEEK_CUR)) < 0)
		return -errno;
	if (r >= 0)
		r = copy_attributes(part->fd, fd);
	return r < 0 ? r : copy_permissions(part->fd, fd, in_place);
}

/* The parts of a directory are replaced inside it. */
static int stage_part(struct write_job *job, struct part *part, bool in_place, struct staging *staging)
{
	const struct location *target = &job->output.location;
	int r = job->perfdata->is_directory
	                ? staging_open_at(staging, job->recording->fd, part->name, false)
	                : staging_open_at(staging, target->directory, target->name, false);

	return r < 0 ? r : write_part(job, part, staging->fd, in_place);
}

/* `cp` over a recording leaves the inode that we have open. */
static bool was_overwritten(const struct recording *recording)
{
	struct stat status;

	return !recording->perfdata->is_directory && fstat(recording->fd, &status) == 0 &&
	       ((uint64_t)status.st_size != recording->status.stx_size ||
	        timespec_ns(&status.st_mtim) != statx_ns(recording->status.stx_mtime));
}

/* Each file of a directory is valid with the old and with the new version of any other. The stats go last. */
static int replace_parts(struct write_job *job, bool in_place)
{
	size_t n = job->perfdata->is_series ? 1 : job->perfdata->n_parts;
	_cleanup_free_ struct staging *stagings = calloc(n, sizeof(*stagings));
	int r = 0;

	if (!stagings)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++) {
		stagings[i] = (struct staging)STAGING_INIT;
		if (r >= 0)
			r = stage_part(job, &job->perfdata->parts[i], in_place, &stagings[i]);
	}
	if (r >= 0 && in_place && was_overwritten(job->recording))
		r = -ESTALE;
	for (size_t i = n; i-- > 0;) {
		if (r >= 0)
			r = in_place ? staging_replace(&stagings[i], job->perfdata->parts[i].fd)
			             : staging_commit(&stagings[i], false);
		staging_close(&stagings[i]);
	}
	return r;
}

static int copy_members(int from, int to, int depth);

static int copy_member(int from, int to, const char *name, int depth)
{
	_cleanup_close_ int in = -1, out = -1;
	struct stat status;
	int r;

	if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
		log_warning("%s is neither a file nor a directory, and is left out", name);
		return 0;
	}
	if (S_ISDIR(status.st_mode) && mkdirat(to, name, 0700) < 0)
		return -errno;
	in = openat(from, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (in < 0)
		return -errno;
	out = openat(to, name,
	             O_CLOEXEC | (S_ISDIR(status.st_mode) ? O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL), 0600);
	if (out < 0)
		return -errno;

	if (S_ISDIR(status.st_mode))
		return copy_members(in, out, depth + 1);
	r = file_copy(in, out, NULL, NULL);
	return r < 0 ? r : copy_permissions(in, out, false);
}

/* Copies what `to` does not have yet, such as the kcore_dir of `perf record --kcore`. */
static int copy_members(int from, int to, int depth)
{
	struct dirent **names = NULL;
	int n = depth > MAX_DEPTH ? (errno = ELOOP, -1) : scandirat(from, ".", &names, NULL, NULL);
	int r = n < 0 ? -errno : 0;

	for (int i = 0; i < n; i++) {
		if (r >= 0 && faccessat(to, names[i]->d_name, F_OK, 0) < 0)
			r = copy_member(from, to, names[i]->d_name, depth);
		free(names[i]);
	}
	free(names);
	return r < 0 ? r : copy_permissions(from, to, false);
}

static int write_directory(struct write_job *job)
{
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	int r = staging_open_at(&staging, job->output.location.directory, job->output.location.name, true);

	for (size_t i = 0; r >= 0 && i < job->perfdata->n_parts; i++) {
		struct part *part = &job->perfdata->parts[i];
		_cleanup_close_ int fd =
			openat(staging.fd, part->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		r = fd < 0 ? -errno : write_part(job, part, fd, false);
	}
	if (r >= 0)
		r = copy_members(job->recording->fd, staging.fd, 0);
	return r < 0 ? r : staging_commit(&staging, false);
}

/* perf would go on writing to the file that we replace. Only a file without writers grants a lease. */
static bool still_being_written(const struct perfdata *perfdata)
{
	int fd = perfdata->parts->fd;
	bool busy;

	if (!perfdata->unfinished && !perfdata->is_pipe)
		return false;
	(void)signal(SIGIO, SIG_IGN);
	busy = fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
	(void)fcntl(fd, F_SETLEASE, F_UNLCK);
	return busy;
}

static int write_to_output(struct write_job *job, bool is_input)
{
	bool in_place = is_input || output_replaces(&job->output, job->recording->fd);

	assert(!job->perfdata->is_series || (!in_place && !job->output.is_stream));
	if (job->output.is_stream)
		return perfdata_write_pipe(job->perfdata, &job->rewrite, job->output.fd);
	if (in_place && !rewrite_changes_anything(&job->rewrite))
		return 0;
	if (in_place && still_being_written(job->perfdata))
		return -ETXTBSY;
	if (in_place && !job->is_part && series_goes_on_with_stream(job->recording))
		return -ECANCELED;
	if (job->perfdata->is_directory && !in_place)
		return write_directory(job);
	return replace_parts(job, in_place);
}

static bool is_removed(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

static int write_output(struct write_job *job, const struct write_options *options)
{
	const char *path = options->output ?: options->input;
	bool is_input = streq(path, options->input) && !job->recording->spooled;
	int r = output_find(&job->output, path);

	if (r >= 0 && job->output.is_stream)
		r = output_open(&job->output);
	if (r < 0)
		return r;
	(void)signal(SIGXFSZ, SIG_IGN);
	progress_begin("Writing", perfdata_size(job->perfdata));
	r = write_to_output(job, is_input);
	progress_end();

	if (r < 0 && options->is_part && is_removed(job->recording->fd))
		return -ENOENT;
	if (r < 0 && job->perfdata->error[0])
		return recording_log_error(job->recording, r);
	if (r == -ESTALE)
		return log_error_errno(r, "%s was replaced during the repair, and is left as it is now.",
		                       path);
	if (r == -ETXTBSY)
		return log_error_errno(r, "%s is still being written. Give -o to repair a copy.", path);
	if (r == -ECANCELED)
		return log_error_errno(
			r,
			"%s is left as it is, since the later files of 'perf record -z --switch-output' cannot be unpacked without it. Give them all to 'buildidctl archive' or 'export'.",
			path);
	if (r < 0)
		return output_log_error(&job->output, r);
	recording_log_warning(job->recording);
	return 0;
}

int write_would_change(struct scan *scan, const struct write_options *options)
{
	if (edits_make_editor(&(struct edits){.scan = scan, .covers = options->covers}).edit)
		return 1;
	return options->id_table ? id_table_update(scan) : 0;
}

int write_recording(struct scan *scan, const struct write_options *options)
{
	struct edits edits = {.scan = scan, .covers = options->covers};
	struct record_editor editor = edits_make_editor(&edits);
	struct write_job job = {
		.recording = scan->recording,
		.perfdata = scan->recording->perfdata,
		.output = OUTPUT_INIT,
		.is_part = options->is_part,
		.rewrite =
			{
				.editors = editor.edit ? &editor : options->editors,
				.advance = progress_advance,
				.for_older_perf = options->for_older_perf,
				.first_sample_time = scan->counts.first_sample_time,
				.last_sample_time = scan->counts.last_sample_time,
			},
	};
	const struct stats *stats = options->stats;
	_cleanup_free_ char *text = stats ? stats_format(stats) : NULL;
	int r;

	if (stats && !text)
		return log_oom();
	if (text && perfdata_can_store(job.perfdata, text))
		job.rewrite.stats = text;
	else if (text)
		log_warning("%s has no place for the stats, so they are not stored", job.recording->name);
	editor.next = options->editors;
	if (options->id_table || rewrite_changes_anything(&job.rewrite)) {
		r = id_table_update(scan);
		if (r < 0)
			return log_oom();
		job.rewrite.table = r > 0;
	}

	r = write_output(&job, options);
	output_done(&job.output);
	return r;
}
