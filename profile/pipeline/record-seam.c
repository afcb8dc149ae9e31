/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record-seam.h"

#include <sys/stat.h>

#include "lib/array.h"
#include "profile/recording/perfdata/reader.h"

typedef int (*record_visitor)(struct seam *seam, const struct record *record);

/* Reads `part` until `visit` returns other than 0, and returns that. */
static int walk(struct seam *seam, struct part part, bool unpack, record_visitor visit)
{
	_cleanup_reader_ struct reader *reader = NULL;
	struct record record;
	int r;

	seam->perfdata->unpacker = &seam->unpacker;
	reader = reader_new(seam->perfdata, &part, unpack);
	seam->perfdata->unpacker = NULL;
	if (!reader)
		return -ENOMEM;
	while ((r = reader_next(reader, &record)) > 0 && (r = visit(seam, &record)) == 0)
		;
	seam->perfdata->error[0] = '\0';
	if (r < 0 && unpack)
		unpacker_done(&seam->unpacker);
	return r;
}

static uint64_t time_of(const struct seam *seam, const struct record *record)
{
	return events_read_time(&seam->perfdata->events, seam->perfdata->order, record);
}

static int note_own(struct seam *seam, const struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND)
		seam->last_round = record->offset;
	seam->latest = MAX(seam->latest, time_of(seam, record));
	return 0;
}

static int find_end_of_round(struct seam *seam, const struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND)
		seam->next.end = record->offset;
	return seam->next.end != 0;
}

static int note_if_leaving(struct seam *seam, const struct record *record)
{
	bool is_exec = record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
	uint32_t pid;

	if ((!is_exec && record->type != PERF_RECORD_EXIT) || record->size < FORK_TID + 4)
		return 0;
	pid = load32(seam->perfdata->order, record->bytes + TASK_PID);
	if (!is_exec && pid != load32(seam->perfdata->order, record->bytes + FORK_TID))
		return 0;
	if (!ARRAY_RESERVE(seam->leaving, seam->leaving_room, seam->n_leaving + 1))
		return -ENOMEM;
	seam->leaving[seam->n_leaving++] = pid;
	return 0;
}

static int note_next(struct seam *seam, const struct record *record)
{
	uint64_t time = time_of(seam, record);

	seam->next.latest = MAX(seam->next.latest, time);
	if (time == 0 || time > seam->latest)
		return note_if_leaving(seam, record);
	if (!ARRAY_RESERVE(seam->moved, seam->moved_room, seam->moved_size + record->size))
		return -ENOMEM;
	memcpy(seam->moved + seam->moved_size, record->bytes, record->size);
	seam->moved_size += record->size;
	seam->packed_in = record->packed_in;
	return 0;
}

/* perf writes a file's header last, and begins the records of each at the same offset. */
static int read_next(struct seam *seam, int fd)
{
	struct part part = {.fd = fd, .begin = seam->perfdata->parts->begin};
	struct stat status;
	int r;

	if (fstat(fd, &status) < 0 || (uint64_t)status.st_size <= part.begin)
		return 0;
	part.end = part.size = (uint64_t)status.st_size;
	r = walk(seam, part, false, find_end_of_round);
	if (r <= 0)
		return r;
	seam->next.inode = status.st_ino;
	part.end = seam->next.end;
	r = walk(seam, part, true, note_next);
	if (r < 0)
		seam->moved_size = seam->n_leaving = 0;
	seam->next.cut = seam->moved_size > 0 ? seam->latest : 0;
	return r;
}

int seam_find(struct seam *seam, struct perfdata *perfdata, int next_fd)
{
	struct part rest = *perfdata->parts;
	struct stat status;
	int r;

	seam->perfdata = perfdata;
	seam->own = TAKE_VALUE(seam->next, (struct first_round){});
	if (seam->own.end != 0 &&
	    (fstat(rest.fd, &status) < 0 || status.st_ino != seam->own.inode || seam->own.end >= rest.end)) {
		seam->own = (struct first_round){};
		unpacker_done(&seam->unpacker);
	}
	/* The records about a hardware trace belong with its data. */
	if (perfdata->has_feature[FEATURE_AUXTRACE] || perfdata->is_directory)
		return 0;

	rest.begin = seam->own.end ?: rest.begin;
	seam->latest = seam->own.latest;
	seam->last_round = 0;
	r = walk(seam, rest, true, note_own);
	if (r >= 0 && next_fd >= 0 && seam->last_round != 0)
		r = read_next(seam, next_fd);
	return r == -ENOMEM ? r : 0;
}

/* perf hands on no record of the last round until that has ended, so these can still be sorted in. */
static int put_moved(const struct seam *seam, struct record_output output)
{
	struct record source = *output.source;
	int r = 0;

	source.packed_in = seam->packed_in;
	output.source = &source;
	for (size_t at = 0; r >= 0 && at < seam->moved_size;
	     at += load16(seam->perfdata->order, seam->moved + at + 6))
		r = record_output_put(&output, seam->moved + at);
	return r;
}

static int edit(const struct record *record, const struct record_output *output, void *userdata)
{
	const struct seam *seam = userdata;
	uint64_t time = record->offset < seam->own.end ? time_of(seam, record) : 0;
	int r = 0;

	if (time != 0 && time <= seam->own.cut)
		return 0;
	if (record->type == RECORD_FINISHED_ROUND && record->offset == seam->last_round)
		r = put_moved(seam, *output);
	return r < 0 ? r : record_output_put(output, record->bytes);
}

struct record_editor seam_make_editor(struct seam *seam)
{
	return (struct record_editor){.edit = edit, .userdata = seam, .wants_samples = seam->own.cut != 0};
}

void seam_release(struct seam *seam)
{
	struct seam kept = {.unpacker = seam->unpacker, .next = seam->next};

	if (!seam->settled)
		kept.next.cut = 0;
	free(seam->moved);
	free(seam->leaving);
	*seam = kept;
}

void seam_done(struct seam *seam)
{
	seam_release(seam);
	unpacker_done(&seam->unpacker);
}
