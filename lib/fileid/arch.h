/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdbool.h>

/* Whether `fd` is an ELF file that a machine with this `uname -m` does not run. False in doubt. */
bool file_is_of_other_arch(int fd, const char *arch);
