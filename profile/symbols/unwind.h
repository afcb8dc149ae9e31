/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the callers that a sample does not list, from its registers and its copy of the stack. */
#pragma once

#include "profile/recording/replay.h"
#include "profile/symbols/dwarf-files.h"

struct unwinder;

/* `arch` is the recording's, or NULL. `files` must outlive it. Returns NULL when out of memory. */
struct unwinder *unwinder_new(struct dwarf_files *files, const char *arch);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_free)

/* Whether the sample has a copy of the stack that is from x86 or arm64. */
bool unwinder_reads_stack(const struct unwinder *unwinder, const struct replay_sample *sample);

/*
 * Gives the sample's whole stack, innermost first, until the next call. The replay's consumer must want the
 * user state. Returns the number of frames.
 */
size_t unwind_sample(struct unwinder *unwinder, const struct replay_sample *sample, const struct frame **ret);
