/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the files of one `perf record --switch-output` as one recording. A later file lacks the mappings of
 * child processes, and with -z it cannot even be unpacked by itself.
 */
#pragma once

#include "profile/recording/recording.h"

/*
 * `recording` has just been opened from paths[0]. Appends those of the other paths that follow it without a
 * gap. The result can be written only to a new file. Returns how many paths it now stands for, or an error
 * that it has logged.
 */
ssize_t series_extend(struct recording *recording, char *const *paths, size_t n_paths);

/* Whether a later file can be unpacked only after the very bytes of this one, which must therefore stay. */
bool series_goes_on_with_stream(struct recording *recording);
