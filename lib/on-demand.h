/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libarchive and libdebuginfod bring dozens of other libraries with them. Linking them would make every verb
 * slow to start, so each is loaded when it is first needed. A library's functions are listed in a macro that
 * takes a macro, and are then called through a struct with a member for each.
 */
#pragma once

#include <stddef.h>

#include "lib/macro.h"

#define ON_DEMAND_MEMBER(function) __typeof__(function) *function; /* NOLINT(bugprone-macro-parentheses) */
#define ON_DEMAND_NAME(function) #function,

/* Fills the struct `functions` in the order of `names`, which ends with NULL. Logs its error. */
int on_demand_load(const char *library, const char *const *names, void *functions);
