/* SPDX-License-Identifier: GPL-2.0-only */
/* The few features of a recording that we look into. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

bool feature_is_needed(uint64_t id);

/* Warns that the feature cannot be read, and sees to it that it is copied as it is. */
void feature_give_up(struct perfdata *perfdata, uint64_t id, uint64_t offset);

/* Returns 0, also for a feature that is malformed, or -ENOMEM. */
int feature_absorb(struct perfdata *perfdata, uint64_t id, uint64_t offset, const uint8_t *bytes,
                   size_t size);

/* Takes what a record says about the whole recording: attributes, features and build IDs. */
int feature_absorb_record(struct perfdata *perfdata, const struct record *record);

/* The command line feature with `stats` as its last string. */
int feature_make_cmdline(const struct perfdata *perfdata, const char *stats, uint8_t **ret, size_t *ret_size);
