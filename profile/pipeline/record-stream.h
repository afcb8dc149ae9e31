/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Passes perf's output on to a pipe as it comes, and gives each mapping its ID on the way. The main thread
 * goes on reading from perf while a second one waits for the copy of a file or for the reader.
 */
#pragma once

#include <poll.h>

#include "profile/pipeline/record-file.h"

#define STREAM_POLL_COUNT 3

struct record_stream;

/* Takes `from_perf`. The session belongs to the stream until that has ended. Logs its error. */
int record_stream_new(struct record_session *session, int from_perf, const struct output *output,
                      struct record_stream **ret);
void record_stream_free(struct record_stream *stream);

void record_stream_prepare_poll(const struct record_stream *stream,
                                struct pollfd polled[static STREAM_POLL_COUNT]);

/* Returns false once nothing more can be passed on, as when the reader has left. */
bool record_stream_dispatch(struct record_stream *stream,
                            const struct pollfd polled[static STREAM_POLL_COUNT]);

/* After perf's end: sends the rest, and reports. Returns 0, -EPIPE silently, or logs its error. */
int record_stream_finish(struct record_stream *stream);
