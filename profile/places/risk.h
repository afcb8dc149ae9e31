/* SPDX-License-Identifier: GPL-2.0-only */
/* Why samples may lose their names. docs/names.md has the table. */
#pragma once

/* Each has its name, which is part of the interface, and what to tell the user. */
/* clang-format off */
#define RISKS(X) \
	X(NOT_COPIED, "not-copied", \
	  "The file is still here, but nothing has a copy. Run 'buildidctl fix --cache'.") \
	X(HARD_LINK, "hard-link", \
	  "perf's cache has only a hard link, which changes when the file is overwritten. Run 'buildidctl fix --cache'.") \
	X(BINARY_GONE, "binary-gone", \
	  "The file was not found. Try 'buildidctl fix --cache' with --symfs or --debuginfod.") \
	X(NO_PERMISSION, "no-permission", \
	  "You have no permission to read it. Run this as root.") \
	X(ID_UNKNOWN, "id-unknown", \
	  "Nothing shows which version ran, so the names may be wrong. If it has not changed, use --trust-path.") \
	X(NO_ID, "no-id", \
	  "perf goes by the path, and shows wrong names once the file is replaced. 'buildidctl archive' takes it along.") \
	X(JIT_MAP, "jit-map", \
	  "perf needs the JIT's map in this machine's /tmp. 'buildidctl archive' takes it along.") \
	X(NO_SYMBOLS, "no-symbols", \
	  "This code is in no ELF file and has no map. Have the JIT write /tmp/perf-PID.map.") \
	X(NO_MAPPING, "no-mapping", \
	  "These are in no known mapping. A few are usual; if records were lost, give perf a larger -m.")

#define RISK_ENUMERATOR(suffix, name, advice) RISK_##suffix,
enum risk { RISK_NONE, RISKS(RISK_ENUMERATOR) RISK_COUNT };
/* clang-format on */

/* These return NULL for RISK_NONE. */
const char *risk_name(enum risk risk);
const char *risk_advice(enum risk risk);
