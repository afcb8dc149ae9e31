/* SPDX-License-Identifier: GPL-2.0-only */
/* This is plain libdw. libdwfl would look for files by itself, on the host and through debuginfod. */
#include "profile/symbols/dwarf-files.h"

#include <elfutils/libdwelf.h>

#include "lib/log.h"

static bool has_section(Elf *elf, const char *name)
{
	GElf_Shdr header;

	return elf_section_named(elf, name, &header) && header.sh_type != SHT_NOBITS;
}

/* Go up to 1.18 packs them under the second name. */
#define HAS_DEBUG_SECTION(elf, name) (has_section(elf, ".debug_" name) || has_section(elf, ".zdebug_" name))

/* If it returns true, stop_reading() must follow. The Elf outlasts that. */
static bool start_reading(struct places *places, struct needed_file *needed, enum artifact artifact,
                          struct elf_file *ret)
{
	struct found found;

	*ret = (struct elf_file){};
	if (places_open(places, needed, artifact, &found) < 0)
		return false;
	if (elf_file_open(found.fd, ret) >= 0)
		return true;
	elf_file_close(ret);
	close(found.fd);
	return false;
}

/* libdw reads all that it needs at the start. */
static void stop_reading(const struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(file->fd);
}

static void read_binary(struct places *places, struct dwarf_file *file)
{
	struct elf_file binary;

	if (!start_reading(places, file->needed, ARTIFACT_BINARY, &binary))
		return;
	file->binary = binary.elf;
	if (elf_layout_read(file->binary, &file->layout) >= 0) {
		file->eh_frame = dwarf_getcfi_elf(file->binary);
		file->is_go = has_section(file->binary, ".go.buildinfo");
		file->has_debug_info = HAS_DEBUG_SECTION(file->binary, "info");
		file->has_debug_frame = HAS_DEBUG_SECTION(file->binary, "frame");
	}
	stop_reading(&binary);
}

static struct dwarf_debug read_debug(struct places *places, struct needed_file *needed,
                                     enum artifact artifact)
{
	struct dwarf_debug debug = {};
	struct elf_file file;
	int r;

	if (!start_reading(places, needed, artifact, &file))
		return debug;
	debug.elf = file.elf;
	r = debug_sections_prepare(&file, &debug.sections);
	if (r >= 0)
		debug.dwarf = dwarf_begin_elf(debug.elf, DWARF_C_READ, NULL);
	else if (r == -EFBIG)
		log_warning(
			"%s: its debug information is left out, since it unpacks to more than the limit of %d times its size",
			needed->path, DEBUG_SECTIONS_MAX_EXPANSION);
	else
		log_warning_errno(r, "Cannot unpack the debug information of %s: %m", needed->path);
	stop_reading(&file);
	return debug;
}

static void dwarf_debug_done(struct dwarf_debug *debug)
{
	dwarf_end(TAKE_PTR(debug->dwarf));
	elf_end(TAKE_PTR(debug->elf));
	debug_sections_done(&debug->sections);
}

struct dwarf_files dwarf_files_make(struct places *places)
{
	return (struct dwarf_files){.places = places, .files.value_size = sizeof(struct dwarf_file)};
}

void dwarf_files_done(struct dwarf_files *files)
{
	for (size_t i = 0; i < files->files.count; i++) {
		struct dwarf_file *file = interned_value(&files->files, i);

		dwarf_debug_done(&file->debug);
		dwarf_debug_done(&file->shared);
		dwarf_cfi_end(file->eh_frame);
		elf_end(file->binary);
		free(file->layout.loads);
	}
	interned_done(&files->files);
}

struct dwarf_file *dwarf_files_get(struct dwarf_files *files, const struct mapping *mapping)
{
	struct needed_file *needed = mapping ? mapping->needed : NULL;
	uintptr_t key = (uintptr_t)needed;
	struct dwarf_file *file;
	int number;

	if (!needed || (needed->kind != MMAP_FILE && needed->kind != MMAP_VDSO))
		return NULL;
	number = interned_add(&files->files, &key, sizeof(key));
	if (number < 0)
		return NULL;
	file = interned_value(&files->files, number);
	if (!file->needed) {
		file->needed = needed;
		read_binary(files->places, file);
	}
	return file->layout.n_loads > 0 ? file : NULL;
}

static bool needs_dwz_file(Dwarf *dwarf)
{
	const char *path;
	const void *id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) != 0;
}

Dwarf *dwarf_file_debug(struct dwarf_files *files, struct dwarf_file *file)
{
	if (file->debug_tried)
		return file->debug.dwarf;
	file->debug_tried = true;
	if (!file->has_debug_info)
		file->debug = read_debug(files->places, file->needed, ARTIFACT_DEBUG);
	if (!file->debug.dwarf && (file->has_debug_info || file->has_debug_frame)) {
		dwarf_debug_done(&file->debug);
		file->debug = read_debug(files->places, file->needed, ARTIFACT_BINARY);
	}
	if (!file->debug.dwarf || !needs_dwz_file(file->debug.dwarf))
		return file->debug.dwarf;

	/* Unless libdw is handed the file with what dwz has moved out, it searches the host. */
	file->shared = read_debug(files->places, file->needed, ARTIFACT_DEBUG_ALT);
	if (file->shared.dwarf && !needs_dwz_file(file->shared.dwarf)) {
		dwarf_setalt(file->debug.dwarf, file->shared.dwarf);
	} else {
		log_debug("%s: its debug information is of no use without its dwz file", file->needed->path);
		dwarf_debug_done(&file->debug);
	}
	return file->debug.dwarf;
}

/* Few debug files have one, and looking costs far less than unpacking. */
Dwarf_CFI *dwarf_file_debug_frame(struct dwarf_files *files, struct dwarf_file *file)
{
	if (!file->has_debug_frame && !file->debug_frame_sought) {
		struct elf_file debug;

		if (start_reading(files->places, file->needed, ARTIFACT_DEBUG, &debug)) {
			file->has_debug_frame = HAS_DEBUG_SECTION(debug.elf, "frame");
			stop_reading(&debug);
			elf_file_close(&debug);
		}
		file->debug_frame_sought = true;
	}
	return file->has_debug_frame ? dwarf_getcfi(dwarf_file_debug(files, file)) : NULL;
}
