/* SPDX-License-Identifier: GPL-2.0-only */
/* Some programs copy their code to anonymous memory at the same address, to have it in huge pages. */
#pragma once

#include "profile/recording/steps.h"

/*
 * Gets each of a process's mappings before it is made. If that shows such a copy, returns the copy's region
 * as one of its file. Else the result has no mapping.
 */
struct region moved_text_detect(struct space *space, const struct map_step *step);
