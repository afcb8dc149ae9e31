/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record-stream.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/content-id.h"
#include "lib/log.h"
#include "lib/work-queue.h"
#include "lib/write-all.h"
#include "profile/cache/entries.h"
#include "profile/recording/perfdata/write-mmap.h"
#include "profile/recording/perfdata/write-records.h"
#include "profile/repair/host.h"

#define READ_BYTES (64 << 10)
/* Beyond this perf has to wait, as it would for a slow reader. */
#define MAX_WAITING_BYTES (64 << 20)
/* The report at the end needs a copy of the stream, which must not fill the disk in a run of days. */
#define MAX_COPY_MIB 256

struct stream_bytes {
	uint8_t *bytes;
	size_t size, room;
};

struct record_stream {
	struct record_session *session;
	const struct output *output;
	struct work_queue *queue;

	/* The main thread's. */
	int from_perf;
	struct stream_bytes waiting;
	bool begun, failed, reader_left;

	/* The queue's, while it has the item. */
	struct work_item item;
	struct stream_bytes batch;
	struct recording recording; /* holds only the batch, at its place in perf's output */
	int repaired_fd;            /* what the writer has made of the batch */
	struct writer writer;
	struct rewrite rewrite;
	struct record_editor carry_editor, id_editor;
	struct stats stats;
	struct scan scan;          /* empty */
	struct captured *captured; /* for this batch */
	int copy_fd;
	uint64_t event, copied, sent;
	int error;
};

static int put_entry(struct cache *cache, const struct cache_key *key, const struct content_hash *hash)
{
	_cleanup_close_ int fd = -1;
	struct cache_entry entry;

	if (cache_entry_open(cache, key, &entry) >= 0)
		return close(entry.fd);
	fd = cache_open_content(cache, hash);
	return fd < 0 ? fd : cache_entry_put(cache, key, fd);
}

/* A record cannot be called back, so a file with no ID gets its content ID before it has samples. */
static struct build_id choose_id(struct record_stream *stream, const struct mmap *mmap,
                                 const struct captured_file *file)
{
	struct cache_key key = {.role = CACHE_ELF, .path = mmap->path};
	struct cache *cache = stream->session->cache;

	if (!file || file->status == ELFID_FOUND || !file->has_copy)
		return file && file->status == ELFID_FOUND ? file->id : key.id;
	key.id = content_id_make(&file->hash);
	if (put_entry(cache, &key, &file->hash) < 0)
		return (struct build_id){};
	key.role = CACHE_DEBUG;
	if (file->has_debug_copy)
		(void)put_entry(cache, &key, &file->debug_hash);
	(void)stats_set_replaced(&stream->stats, &key.id, &(struct replaced){.file = mmap->file});
	return key.id;
}

static int give_id(const struct record *record, const struct record_output *output, void *userdata)
{
	struct record_stream *stream = userdata;
	struct record_session *session = stream->session;
	struct perfdata *perfdata = stream->recording.perfdata;
	uint8_t repaired[RECORD_MAX];
	struct build_id id;
	struct mmap mmap;

	if (record->type != PERF_RECORD_MMAP2 || mmap_parse(perfdata, output->part, record, &mmap) < 0 ||
	    mmap.kind != MMAP_FILE || mmap.id.size > 0 || mmap.guest)
		return record_output_put(output, record->bytes);
	if (!stream->captured) {
		watcher_catch_up(&session->watcher, false);
		if (captured_open(session->cache, &session->run, &stream->scan, &stream->captured) < 0)
			return -ENOMEM;
	}

	id = choose_id(
		stream, &mmap,
		captured_find_file(stream->captured, &(struct mapping){.kind = MMAP_FILE,
	                                                               .path = mmap.path,
	                                                               .file = mmap.file,
	                                                               .synthesized = mmap.synthesized,
	                                                               .pid = mmap.pid,
	                                                               .start = mmap.start,
	                                                               .records = 1,
	                                                               .first_time = mmap.trailer.time,
	                                                               .last_time = mmap.trailer.time}));
	if (id.size == 0)
		return record_output_put(output, record->bytes);
	stream->stats.fixed++;
	mmap_write_changed(perfdata->order, record, &mmap, &id, NULL, repaired);
	return record_output_put(output, repaired);
}

static int send_repaired(struct record_stream *stream)
{
	bool copies = stream->copied == stream->sent && stream->sent < (uint64_t)MAX_COPY_MIB << 20;
	int r = sink_flush(stream->writer.sink);
	uint8_t bytes[READ_BYTES];
	ssize_t size;

	for (off_t at = 0; r >= 0 && (size = pread(stream->repaired_fd, bytes, sizeof(bytes), at)) > 0;
	     at += size) {
		r = write_all(stream->output->fd, bytes, (size_t)size);
		copies = copies && write_all(stream->copy_fd, bytes, (size_t)size) >= 0;
		stream->sent += (uint64_t)size;
	}
	if (copies && r >= 0)
		stream->copied = stream->sent;
	if (r >= 0 && (ftruncate(stream->repaired_fd, 0) < 0 || lseek(stream->repaired_fd, 0, SEEK_SET) < 0))
		return -errno;
	return r;
}

static int store_stats(struct record_stream *stream)
{
	start_store(&stream->session->start, &stream->stats);
	free((char *)stream->rewrite.stats);
	stream->rewrite.stats = stats_format(&stream->stats);
	return stream->rewrite.stats ? 0 : -ENOMEM;
}

/* The file has the first batch. */
static int begin_stream(struct record_stream *stream)
{
	struct recording *recording = &stream->recording;
	int r;

	recording->quiet = true;
	r = recording_adopt(recording, recording->fd, "perf's output") ?: store_stats(stream);
	if (r < 0)
		return r;
	recording->perfdata->unpacker = &stream->session->unpacker;
	stream->scan.recording = recording;
	stream->id_editor = (struct record_editor){.edit = give_id, .userdata = stream};
	stream->carry_editor = carry_make_editor(&stream->session->carry, recording->perfdata);
	stream->carry_editor.next = stream->session->options->fix ? &stream->id_editor : NULL;
	stream->rewrite.editors = &stream->carry_editor;
	r = writer_init(&stream->writer, recording->perfdata, &stream->rewrite, stream->repaired_fd);
	if (r >= 0)
		sink_write(stream->writer.sink, stream->batch.bytes, PIPE_HEADER_SIZE);
	return r;
}

static int pass_batch(struct record_stream *stream)
{
	struct recording *recording = &stream->recording;
	int r = write_all(recording->fd, stream->batch.bytes, stream->batch.size);
	struct part *part;

	if (r >= 0 && recording->perfdata) {
		part = recording->perfdata->parts;
		part->begin = part->size;
		part->end = part->size += stream->batch.size;
	} else if (r >= 0) {
		r = begin_stream(stream);
	}
	if (r < 0)
		return r;
	part = recording->perfdata->parts;
	r = write_records(&stream->writer, part);
	captured_free(TAKE_PTR(stream->captured));
	if (stream->event == 0 && (stream->event = perfdata_any_event(recording->perfdata)))
		watcher_tell(&stream->session->watcher, WATCHER_EVENT, stream->event);
	(void)fallocate(recording->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)part->size);
	return r < 0 ? r : send_repaired(stream);
}

static void run_batch(void *userdata)
{
	struct record_stream *stream = userdata;

	if (stream->error == 0)
		stream->error = pass_batch(stream);
}

/* The length of the record with what follows it. perf has made it on this machine. */
static uint64_t whole_length(const uint8_t *bytes)
{
	struct perf_event_header header;
	uint64_t wide;
	uint32_t narrow;

	memcpy(&header, bytes, sizeof(header));
	if (header.type == RECORD_AUXTRACE)
		return header.size + *(uint64_t *)memcpy(&wide, bytes + sizeof(header), sizeof(wide));
	if (header.type == RECORD_TRACING_DATA)
		return header.size + *(uint32_t *)memcpy(&narrow, bytes + sizeof(header), sizeof(narrow));
	return MAX(header.size, sizeof(header));
}

/* The number of waiting bytes that are whole records. */
static size_t count_whole(const struct record_stream *stream)
{
	const struct stream_bytes *waiting = &stream->waiting;
	size_t whole = stream->begun ? 0 : PIPE_HEADER_SIZE;

	if (waiting->size < whole)
		return 0;
	/* whole_length() may read into the spare room. A record that is cut short stays too long. */
	while (waiting->size - whole >= RECORD_HEADER_SIZE &&
	       whole_length(waiting->bytes + whole) <= waiting->size - whole)
		whole += whole_length(waiting->bytes + whole);
	return whole;
}

static void start_batch(void *userdata)
{
	struct record_stream *stream = userdata;
	struct stream_bytes *waiting = &stream->waiting, rest;
	size_t whole;

	if (work_queue_backlog(stream->queue) > 0)
		return;
	stream->failed |= stream->error < 0;
	whole = count_whole(stream);
	rest = (struct stream_bytes){
		.bytes = stream->batch.bytes, .size = waiting->size - whole, .room = stream->batch.room};
	if (whole == 0 || !ARRAY_RESERVE(rest.bytes, rest.room, rest.size + READ_BYTES))
		return;
	memcpy(rest.bytes, waiting->bytes + whole, rest.size);
	stream->batch = TAKE_VALUE(*waiting, rest);
	stream->batch.size = whole;
	stream->begun = true;
	work_queue_add(stream->queue, &stream->item);
}

/* Returns whether there was anything. */
static bool read_from_perf(struct record_stream *stream)
{
	struct stream_bytes *waiting = &stream->waiting;
	ssize_t size = -1;

	errno = ENOMEM;
	if (ARRAY_RESERVE(waiting->bytes, waiting->room, waiting->size + READ_BYTES + sizeof(uint64_t)))
		size = read(stream->from_perf, waiting->bytes + waiting->size, READ_BYTES);
	if (size == 0 || (size < 0 && errno != EAGAIN))
		close(TAKE_FD(stream->from_perf));
	waiting->size += (size_t)MAX(size, 0);
	start_batch(stream);
	return size > 0;
}

void record_stream_prepare_poll(const struct record_stream *stream,
                                struct pollfd polled[static STREAM_POLL_COUNT])
{
	bool full = stream->waiting.size >= MAX_WAITING_BYTES && work_queue_backlog(stream->queue) > 0;

	polled[0] = (struct pollfd){.fd = full ? -1 : stream->from_perf, .events = POLLIN};
	polled[1] = (struct pollfd){.fd = work_queue_fd(stream->queue), .events = POLLIN};
	/* A pipe with no reader shows an error, also while we have nothing to write. */
	polled[2] = (struct pollfd){.fd = stream->reader_left ? -1 : stream->output->fd};
}

bool record_stream_dispatch(struct record_stream *stream,
                            const struct pollfd polled[static STREAM_POLL_COUNT])
{
	if (polled[0].revents)
		read_from_perf(stream);
	if (polled[1].revents)
		work_queue_collect(stream->queue, 0);
	stream->reader_left |= polled[2].revents != 0;
	return !stream->reader_left && !stream->failed;
}

static int report(struct record_stream *stream)
{
	struct record_file file = {.recording = RECORDING_INIT,
	                           .path = stream->session->options->output,
	                           .ended_ns = now_ns(CLOCK_REALTIME),
	                           .streamed = &stream->stats};
	int r;

	if (stream->copied < stream->sent)
		log_info(
			"The report covers only the first %ju MiB of the stream. 'buildidctl fix --cache' finishes a saved copy.",
			(uintmax_t)(stream->copied >> 20));
	if (stream->copied == 0 || ftruncate(stream->copy_fd, (off_t)stream->copied) < 0)
		return 0;
	r = recording_adopt(&file.recording, TAKE_FD(stream->copy_fd), "perf's output")
	            ?: record_finish_file(stream->session, &file);
	recording_close(&file.recording);
	if (stream->copied < stream->sent)
		stream->stats.has_lost = false;
	return r;
}

int record_stream_finish(struct record_stream *stream)
{
	int r = 0;

	while (stream->from_perf >= 0 && read_from_perf(stream))
		;
	while (work_queue_backlog(stream->queue) > 0)
		work_queue_collect(stream->queue, -1);
	if (!stream->begun)
		return 0;
	stream->session->keeps_index = true;

	if (stream->error == 0 && !stream->reader_left) {
		r = report(stream);
		/* The counts are known only now. Readers take the last command line. */
		stream->error = store_stats(stream);
		if (stream->error == 0 &&
		    perfdata_can_store(stream->recording.perfdata, stream->rewrite.stats))
			stream->error = write_feature_record(&stream->writer, FEATURE_CMDLINE, NULL, 0)
			                        ?: send_repaired(stream);
	}
	if (stream->reader_left || stream->error == -EPIPE)
		return -EPIPE;
	return stream->error < 0 ? output_log_error(stream->output, stream->error) : r;
}

int record_stream_new(struct record_session *session, int from_perf, const struct output *output,
                      struct record_stream **ret)
{
	struct record_stream *stream = malloc(sizeof(*stream));
	int r;

	if (!stream) {
		close(from_perf);
		return log_oom();
	}
	*stream = (struct record_stream){
		.session = session,
		.output = output,
		.from_perf = from_perf,
		.item = {.run = run_batch, .done = start_batch, .userdata = stream},
		.recording.fd = memfd_create("from-perf", MFD_CLOEXEC),
		.repaired_fd = memfd_create("repaired", MFD_CLOEXEC),
		.stats.kernel = host_build_id(NULL),
	};
	*ret = stream;
	r = stream->recording.fd < 0 || stream->repaired_fd < 0 || fcntl(from_perf, F_SETFL, O_NONBLOCK) < 0
	            ? -errno
	            : work_queue_new(&stream->queue);
	stream->copy_fd = spool_open();
	return r < 0 ? log_error_errno(r, "Cannot prepare to pass on perf's output: %m") : 0;
}

void record_stream_free(struct record_stream *stream)
{
	if (!stream)
		return;
	work_queue_free(stream->queue);
	writer_done(&stream->writer);
	recording_close(&stream->recording);
	stats_done(&stream->stats);
	closep(&stream->from_perf);
	closep(&stream->repaired_fd);
	closep(&stream->copy_fd);
	free((char *)stream->rewrite.stats);
	free(stream->waiting.bytes);
	free(stream->batch.bytes);
	free(stream);
}
