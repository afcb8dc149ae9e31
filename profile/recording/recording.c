/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/recording.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "lib/log.h"
#include "lib/nameless.h"
#include "lib/write-all.h"
#include "profile/recording/perfdata/mmap.h"
#include "profile/recording/perfdata/open.h"
#include "profile/recording/perfdata/unpacker.h"
#include "profile/recording/perfdata/walk-series.h"
#include "profile/recording/progress.h"

#define BATCH_SIZE (128 << 10)
#define SPOOL_BUFFER_SIZE (64 << 10)

int recording_log_error(const struct recording *recording, int error)
{
	if (recording->quiet)
		return error;
	if (recording->perfdata && recording->perfdata->error[0])
		return log_error_errno(error, "%s: %s", recording->name, recording->perfdata->error);
	return log_error_errno(error, "Cannot read %s: %m", recording->name);
}

void recording_log_warning(const struct recording *recording)
{
	char *rest = recording->perfdata->warnings;

	while (*rest && !recording->quiet)
		log_warning("%s: %s", recording->name, strsep(&rest, "\n"));
	recording->perfdata->warnings[0] = '\0';
}

int spool_open(void)
{
	const char *directory = temporary_directory();
	_cleanup_free_ char *path = NULL;
	int fd;

	if (asprintf(&path, "%s/buildidctl-XXXXXX", directory) < 0) {
		path = NULL;
		return log_oom();
	}
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return log_error_errno(errno, "Cannot create a temporary file in %s: %m", directory);
	unlink(path);
	return fd;
}

/* An endless stream of something else must not fill the disk. */
static bool may_be_recording(int fd)
{
	uint8_t magic[8];

	return pread(fd, magic, sizeof(magic), 0) != sizeof(magic) || memcmp(magic, OLD_MAGIC, 8) == 0 ||
	       load64(ORDER_LITTLE, magic) == MAGIC || load64(ORDER_BIG, magic) == MAGIC;
}

/* Which ID is right can depend on the last record, so a stream is read to its end first. */
static int spool(int from, const char *name)
{
	_cleanup_close_ int to = spool_open();
	char buffer[SPOOL_BUFFER_SIZE];

	if (to < 0)
		return to;
	while (may_be_recording(to)) {
		ssize_t size = read(from, buffer, sizeof(buffer));
		int r;

		if (size < 0)
			return log_error_errno(errno, "Cannot read %s: %m", name);
		if (size == 0)
			break;
		r = write_all(to, buffer, (size_t)size);
		if (r < 0)
			return log_error_errno(r, "Cannot copy %s to a temporary file: %m", name);
	}
	return TAKE_FD(to);
}

int recording_adopt(struct recording *recording, int fd, const char *name)
{
	struct rlimit limit;
	int r;

	recording->fd = fd;
	recording->name = name;
	recording->perfdata = perfdata_new();
	if (!recording->perfdata)
		return recording_log_error(recording, -ENOMEM);
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &recording->status) < 0)
		return recording_log_error(recording, -errno);

	/* A directory may have a file for each CPU. */
	if (S_ISDIR(recording->status.stx_mode) && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
	r = perfdata_open(recording->perfdata, fd);
	return r < 0 ? recording_log_error(recording, r) : 0;
}

int recording_open(struct recording *recording, const char *path)
{
	bool standard = streq(path, "-");
	const char *name = standard ? "standard input" : path;
	_cleanup_close_ int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
	                                  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	int copy;

	if (fd < 0 || fstat(fd, &status) < 0)
		return log_error_errno(errno, "Cannot open %s: %m", name);
	if (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0))
		return recording_adopt(recording, TAKE_FD(fd), name);
	if (isatty(fd))
		return log_error_errno(ENOTTY, "Cannot read a recording from a terminal");

	copy = spool(fd, name);
	recording->spooled = true;
	return copy < 0 ? copy : recording_adopt(recording, copy, name);
}

void recording_close(struct recording *recording)
{
	perfdata_free(recording->perfdata);
	closep(&recording->fd);
}

struct cursor {
	struct reader *reader;
	uint64_t time, offset;
	bool done;
};

static void choose_reading(struct reader *reader, const struct perfdata *perfdata,
                           const struct record_walk *walk)
{
	/* A directory has a part for each CPU, and a compressed file is small. */
	if (perfdata->is_directory || perfdata->chunk_limit != 0)
		return;
	if (walk->take_samples && events_copy_stacks(&perfdata->events))
		reader_skim(reader);
	else
		reader_read_ahead(reader);
}

/* Returns 1 if the handler has had enough. */
static int walk_batch(struct perfdata *perfdata, struct part *part, struct cursor *cursor,
                      const struct record_walk *walk)
{
	struct sample_run run;
	struct record record = {.offset = cursor->offset};

	if (!cursor->reader) {
		cursor->reader = reader_new(perfdata, part, true);
		if (!cursor->reader)
			return -ENOMEM;
		choose_reading(cursor->reader, perfdata, walk);
	}
	for (size_t size = 0; size < BATCH_SIZE; size += record.size) {
		int r = reader_next(cursor->reader, &record);

		if (r == 0) {
			reader_free(TAKE_PTR(cursor->reader));
			cursor->done = true;
			break;
		}
		if (r < 0)
			return r;
		r = walk->handler(part, &record, walk->userdata);
		if (r != 0)
			return r;
		if (walk->take_samples && record.type == PERF_RECORD_SAMPLE) {
			reader_take_samples(cursor->reader, &run);
			walk->take_samples(&run, walk->userdata);
			size += run.size;
		}
	}
	progress_advance(record.offset - cursor->offset);
	cursor->offset = record.offset;
	return 0;
}

static int walk_side_by_side(struct perfdata *perfdata, const struct record_walk *walk)
{
	_cleanup_free_ struct cursor *cursors = calloc(perfdata->n_parts, sizeof(*cursors));
	int r = 0;

	if (!cursors)
		return -ENOMEM;
	while (r == 0) {
		struct cursor *next = NULL;

		for (size_t i = 0; i < perfdata->n_parts; i++)
			if (!cursors[i].done && (!next || cursors[i].time < next->time))
				next = &cursors[i];
		if (!next)
			break;
		if (walk->reached && perfdata->is_directory)
			r = walk->reached(next->time, walk->userdata);
		r = r ?: walk_batch(perfdata, &perfdata->parts[next - cursors], next, walk);
		next->time = walk->time ? *walk->time : 0;
	}
	for (size_t i = 0; i < perfdata->n_parts; i++)
		reader_free(cursors[i].reader);
	return r;
}

static int walk_file_of_series(struct perfdata *perfdata, struct part *part, void *walk)
{
	struct cursor cursor = {};
	int r = 0;

	while (r == 0 && !cursor.done)
		r = walk_batch(perfdata, part, &cursor, walk);
	reader_free(cursor.reader);
	return r;
}

int recording_walk_with(struct recording *recording, const struct record_walk *walk)
{
	struct perfdata *perfdata = recording->perfdata;
	int r;

	progress_begin("Reading", recording->quiet ? 0 : perfdata_size(perfdata));
	r = perfdata->is_series ? perfdata_walk_series(perfdata, walk_file_of_series, (void *)walk)
	                        : walk_side_by_side(perfdata, walk);
	progress_end();
	if (r < 0)
		return recording_log_error(recording, r);
	recording_log_warning(recording);
	return 0;
}

struct filter {
	struct perfdata *perfdata;
	record_handler handler;
	void *userdata;
};

static int filter_record(const struct part *part, const struct record *record, void *userdata)
{
	const struct filter *filter = userdata;
	struct mmap mmap;

	if (record->type == PERF_RECORD_SAMPLE ||
	    (record_is_mmap(record) && mmap_parse(filter->perfdata, part, record, &mmap) < 0))
		return 0;
	return filter->handler(part, record, filter->userdata);
}

static void skip_samples(const struct sample_run *run, void *userdata)
{
}

int recording_walk(struct recording *recording, const uint64_t *time, record_handler handler, void *userdata)
{
	struct filter filter = {.perfdata = recording->perfdata, .handler = handler, .userdata = userdata};

	return recording_walk_with(recording, &(struct record_walk){.handler = filter_record,
	                                                            .userdata = &filter,
	                                                            .take_samples = skip_samples,
	                                                            .time = time});
}
