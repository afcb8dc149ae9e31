/* SPDX-License-Identifier: GPL-2.0-only */
/* Why frames have no name, or may lose it. docs/names.md has the table. */
#pragma once

/* Each has its name, which is part of the interface, and its advice. Several causes share a name. */
/* clang-format off */
#define RISKS(X) \
	X(NOT_COPIED, "not-copied", \
	  "The file is still here, but nothing has a copy. Run 'buildidctl fix --cache'.") \
	X(HARD_LINK, "hard-link", \
	  "perf's cache has only a hard link, which changes when the file is overwritten. Run 'buildidctl fix --cache'.") \
	X(NO_ID, "no-id", \
	  "perf goes by the path, and shows wrong names once the file is replaced. Run 'buildidctl fix --cache'.") \
	X(JIT_MAP, "jit-map", \
	  "The names are only in the JIT's own map or jitdump. Run 'buildidctl fix --cache'.") \
	X(BINARY_GONE, "binary-gone", \
	  "The file was not found. Try 'buildidctl fix --cache' with --symfs or --debuginfod.") \
	X(CONTENT_GONE, "binary-gone", \
	  "No server knows this file. Run 'buildidctl archive' with the cache of whoever recorded, or give 'buildidctl fix --cache' a copy with --symfs.") \
	X(JIT_NAMES_GONE, "binary-gone", \
	  "The JIT's names are in the cache of whoever repaired the recording. Run 'buildidctl archive' there.") \
	X(KERNEL_GONE, "binary-gone", \
	  "The recorded kernel does not run here. Run 'buildidctl fix --cache' or 'archive' on its host, before a reboot.") \
	X(UNREADABLE, "unreadable", \
	  "Reading the file failed, or it is beyond a limit. Mend that, and run 'buildidctl fix --cache'.") \
	X(NO_PERMISSION, "no-permission", \
	  "You have no permission to read it. Run this as root.") \
	X(KERNEL_HIDDEN, "no-permission", \
	  "perf did not record where the kernel lay. Record as root with CAP_SYSLOG, and with kernel.kptr_restrict below 2.") \
	X(ID_UNKNOWN, "id-unknown", \
	  "Nothing shows which version ran, so the names may be wrong. If it has not changed, use --trust-path.") \
	X(VERSION_UNKNOWN, "id-unknown", \
	  "Nothing shows which version ran. Give 'buildidctl fix --cache' the files that ran with --symfs.") \
	X(VERSION_GONE, "id-unknown", \
	  "The version that ran is not at its path. Give 'buildidctl fix --cache' a copy with --symfs. Next time, use 'buildidctl record'.") \
	X(STRIPPED, "stripped", \
	  "The file lacks these names. Install its debug package and run 'buildidctl fix --cache', or add --debuginfod.") \
	X(STRIPPED_WITHOUT_ID, "stripped", \
	  "The file lacks these names and a build ID. Put a debug file at its debug link and run 'buildidctl fix --cache', or do not strip it.") \
	X(NO_FUNCTION, "no-function", \
	  "The file's symbols are whole, and none covers the address. Assembly code needs .type and .size.") \
	X(NO_SYMBOLS, "no-symbols", \
	  "This code is in no ELF file, and no map of its process lists it. Have the JIT write /tmp/perf-PID.map, and use 'buildidctl record'.") \
	X(NO_MAPPING, "no-mapping", \
	  "perf did not list this code, as in a later file of --switch-output. A few are usual; for more, use 'buildidctl record'.") \
	X(MAPPING_LOST, "no-mapping", \
	  "Records were lost, and perhaps those of these mappings. Give perf a larger -m.") \
	X(KERNEL_NOT_MAPPED, "no-mapping", \
	  "The kernel made or loaded this code and wrote no record. A few are usual; load modules before perf starts.") \
	X(GUEST, "no-mapping", \
	  "These are a guest's. Record inside the guest.")

#define RISK_ENUMERATOR(suffix, name, advice) RISK_##suffix,
enum risk { RISKS(RISK_ENUMERATOR) RISK_COUNT };
/* clang-format on */

const char *risk_name(enum risk risk);
const char *risk_advice(enum risk risk);
