/* SPDX-License-Identifier: GPL-2.0-only */
/* A BPF profiler of the calling thread, which takes one frame at each page fault. Errors are silent. */
#pragma once

#include "lib/build-id.h"

struct stack_camera;

struct camera_tally {
	uint64_t frames;
	uint64_t missing;
	struct build_id latest; /* empty if the latest frame had none */
};

/* Returns 0 or a negative errno. */
int stack_camera_new(struct stack_camera **ret);
void stack_camera_free(struct stack_camera *camera);
DEFINE_CLEANUP(struct stack_camera *, stack_camera_free)

/* Profiles one call of `code`, and gives the tally of all calls so far. Returns 0 or a negative errno. */
int stack_camera_shoot(struct stack_camera *camera, void (*code)(void), struct camera_tally *ret);
