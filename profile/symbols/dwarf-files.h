/* SPDX-License-Identifier: GPL-2.0-only */
/* The unwind tables and the debug information of a recording's programs and libraries. For one thread. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/interned.h"
#include "profile/places/places.h"
#include "profile/symbols/debug-sections.h"
#include "profile/symbols/elf-parts.h"

struct dwarf_debug {
	Elf *elf;
	Dwarf *dwarf;
	struct debug_sections sections;
};

struct dwarf_file {
	struct needed_file *needed;
	Elf *binary;
	struct elf_layout layout;
	Dwarf_CFI *eh_frame; /* NULL if it has none */
	bool is_go, has_debug_info, has_debug_frame;
	bool debug_frame_sought; /* in the debug file too */

	/* See dwarf_file_debug(). */
	bool debug_tried;
	struct dwarf_debug debug, shared;
};

struct dwarf_files {
	struct places *places;
	struct interned files;
};

struct dwarf_files dwarf_files_make(struct places *places);
void dwarf_files_done(struct dwarf_files *files);

/* NULL for the kernel, for code in no file, and for a file that cannot be had. No descriptor stays open. */
struct dwarf_file *dwarf_files_get(struct dwarf_files *files, const struct mapping *mapping);

/* From the binary or its debug file; NULL if neither has any. The first call may unpack all of it. */
Dwarf *dwarf_file_debug(struct dwarf_files *files, struct dwarf_file *file);

/* The unwind table among the debug information, or NULL. */
Dwarf_CFI *dwarf_file_debug_frame(struct dwarf_files *files, struct dwarf_file *file);
