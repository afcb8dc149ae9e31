/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#define DEMANGLE_MAX_NAME 16384 /* bytes, before and after */

/*
 * Gives the C++ or Rust name as perf shows it, without parameters or hash. The caller frees it. Gives NULL
 * for any other name, and beyond the limit.
 */
char *symbol_demangle(const char *name);
