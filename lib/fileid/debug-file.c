/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/debug-file.h"

#include <assert.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdarg.h>
#include <zlib.h>

#include "lib/fileid/elf-file.h"
#include "lib/fileid/elf-notes.h"
#include "lib/fileid/twins.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_ID_BYTES 64

struct debug_hunt {
	const struct debug_search *search;
	struct elf_file binary;
	struct elf_outline outline;
	const char *link; /* NULL if the binary has no debug link */
	GElf_Word link_crc;
	struct build_id alt_id; /* set if the alternate file is hunted */

	int best;
	uint64_t best_richness;
	int error;
};

static void debug_hunt_done(struct debug_hunt *hunt)
{
	elf_file_close(&hunt->binary);
	closep(&hunt->best);
}

static bool has_crc(int fd, GElf_Word wanted)
{
	uint8_t piece[32 << 10];
	uLong crc = crc32(0, NULL, 0);
	ssize_t count;

	for (off_t offset = 0; (count = pread(fd, piece, sizeof(piece), offset)) > 0; offset += count)
		crc = crc32(crc, piece, (uInt)count);
	return count == 0 && crc == wanted;
}

static bool is_better(const struct debug_hunt *hunt, int fd, const struct elf_outline *outline)
{
	const struct build_id *id = &hunt->binary.id.id;
	struct elfid found;

	if (elfid_read(fd, &found) < 0)
		return false;
	if (hunt->alt_id.size > 0)
		return hunt->best < 0 && build_id_compare(&found.id, &hunt->alt_id) == 0;
	if (!elf_outline_adds_to(outline, &hunt->outline) || outline->richness <= hunt->best_richness)
		return false;
	/* A file without code has no bytes to show that it belongs, and an old one may fit the layout. */
	if (found.id.size > 0 ? build_id_compare(&found.id, id) != 0
	                      : !outline->has_code && !(hunt->link && has_crc(fd, hunt->link_crc)))
		return false;
	return twins_compare(hunt->search->binary, fd) > 0;
}

_printf_(2, 3) static void try_path(struct debug_hunt *hunt, const char *format, ...)
{
	_cleanup_close_ int fd = -1;
	struct elf_outline outline;
	char path[PATH_MAX];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length >= (int)sizeof(path))
		return;

	fd = hunt->search->open(path, hunt->search->userdata);
	if (fd == -EACCES || fd == -EIO || fd == -EMFILE || fd == -ENOMEM)
		hunt->error = fd;
	if (fd < 0 || elf_outline_read(fd, &outline) < 0 || !outline.whole || !is_better(hunt, fd, &outline))
		return;
	closep(&hunt->best);
	hunt->best = TAKE_FD(fd);
	hunt->best_richness = outline.richness;
}

/* From the segments, because a copy with a content ID has that in its section. Returns the size, or 0. */
static size_t read_long_id(const struct elf_file *file, const void **ret)
{
	GElf_Phdr segment;

	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
		Elf_Data *data = NULL;
		size_t at = 0, size;

		if (segment.p_type == PT_NOTE)
			data = elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset,
			                            MIN(segment.p_filesz, PATH_MAX),
			                            segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
		while ((*ret = build_id_note_next(data, &at, &size)))
			if (size > BUILD_ID_MAX)
				return size;
	}
	return 0;
}

static void try_by_id(struct debug_hunt *hunt)
{
	const void *bytes = hunt->binary.id.id.bytes;
	size_t size = hunt->binary.id.id.size;
	char hex[2 * MAX_ID_BYTES + 1];

	if (hunt->binary.id.status == ELFID_TOO_LONG)
		size = read_long_id(&hunt->binary, &bytes);
	if (size < 2 || size > MAX_ID_BYTES)
		return;
	hex_encode(bytes, size, hex);
	try_path(hunt, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static void try_by_path(struct debug_hunt *hunt, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	int directory = (int)(name - path);

	if (hunt->link) {
		try_path(hunt, "%.*s%s", directory, path, hunt->link);
		try_path(hunt, "%.*s.debug/%s", directory, path, hunt->link);
		try_path(hunt, DEBUG_ROOT "%.*s%s", directory, path, hunt->link);
	}
	try_path(hunt, DEBUG_ROOT "%s.debug", path);
	try_path(hunt, DEBUG_ROOT "%s", path);
	try_path(hunt, "%.*s.debug/%s", directory, path, name);
	try_path(hunt, "%s", path);
}

int debug_file_find(const struct debug_search *search)
{
	_cleanup_(debug_hunt_done) struct debug_hunt hunt = {.search = search, .best = -1, .error = -ENOENT};
	int r;

	assert(search->binary >= 0 && search->path && search->open);

	r = elf_file_open(search->binary, &hunt.binary);
	if (r >= 0)
		r = elf_outline_read(search->binary, &hunt.outline);
	if (r < 0)
		return r == -ENOEXEC ? -ENOENT : r;
	hunt.link = dwelf_elf_gnu_debuglink(hunt.binary.elf, &hunt.link_crc);
	if (hunt.link && strchr(hunt.link, '/'))
		hunt.link = NULL;

	try_by_id(&hunt);
	if (search->path[0] == '/')
		try_by_path(&hunt, search->path);
	/* Packages from before /usr was merged have their debug files under the old path. */
	if (strncmp(search->path, "/usr/", strlen("/usr/")) == 0)
		try_by_path(&hunt, search->path + strlen("/usr"));
	return hunt.best >= 0 ? TAKE_FD(hunt.best) : hunt.error;
}

/* The section has a path, and after its end the ID. */
static struct build_id read_alt_link(int fd, char path[static PATH_MAX])
{
	_cleanup_elf_file_ struct elf_file file = {};
	GElf_Shdr section;
	size_t length;

	if (elf_file_open(fd, &file) < 0 || !elf_section_named(file.elf, ".gnu_debugaltlink", &section) ||
	    section.sh_size > PATH_MAX ||
	    pread(fd, path, section.sh_size, (off_t)section.sh_offset) != (ssize_t)section.sh_size)
		return (struct build_id){};
	length = strnlen(path, section.sh_size) + 1;
	return length < section.sh_size ? build_id_make(path + length, section.sh_size - length)
	                                : (struct build_id){};
}

struct build_id debug_alt_file_id(int fd)
{
	char path[PATH_MAX];

	return read_alt_link(fd, path);
}

int debug_alt_file_find(const struct debug_search *search)
{
	_cleanup_(debug_hunt_done) struct debug_hunt hunt = {.search = search, .best = -1, .error = -ENOENT};
	const char *path = search->path, *slash = strrchr(path, '/');
	char link[PATH_MAX], hex[BUILD_ID_HEX_SIZE];

	hunt.alt_id = read_alt_link(search->binary, link);
	if (!build_id_format(&hunt.alt_id, hex))
		return -ENOENT;
	try_path(&hunt, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
	if (link[0] == '/') {
		try_path(&hunt, "%s", link);
	} else if (slash) {
		/* It is relative to the debug file, which lay in one of these. */
		try_path(&hunt, "%.*s/%s", (int)(slash - path), path, link);
		try_path(&hunt, "%.*s/.debug/%s", (int)(slash - path), path, link);
		try_path(&hunt, DEBUG_ROOT "%.*s/%s", (int)(slash - path), path, link);
	}
	return hunt.best >= 0 ? TAKE_FD(hunt.best) : hunt.error;
}
