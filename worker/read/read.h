/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads a sighted file in two steps. The first holds the file, so that it may now be deleted, and asks the
 * disk for its first page. Several files can then wait for the disk together.
 */
#pragma once

#include "include/worker.h"
#include "worker/read/find.h"

struct reading {
	struct found_file file;
	struct file_version version;
	int64_t mapped_ns; /* CLOCK_MONOTONIC */
	int64_t opened_ns;
};

struct reading reading_begin(const struct sighting_note *note);

/* Closes the file. */
struct id_result reading_finish(struct reading *reading);
