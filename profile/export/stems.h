/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts from a name, in place, what may change from build to build while the function stays the same. */
#pragma once

/* Cuts what a compiler appends to a copy or a part of a C, C++ or Rust function. Before demangling. */
void stem_of_symbol(char *symbol);

/* For a name in a JIT's map: V8's mark for its tier, and the position of a function that has a name. */
void stem_of_jit_name(char *name);

/* For the name of a file: a library's version, and the kernel's remark that the file is gone. */
void stem_of_file_name(char *name);

/* For the name of a thread: each number that stands apart, as in "worker-7", becomes "*". */
void stem_of_comm(char *comm);
