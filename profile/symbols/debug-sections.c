/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libdw would unpack every section that it knows, to any size, and with zlib, which takes three times as long
 * as libdeflate. Debian 12's cannot unpack zstd at all.
 */
#include "profile/symbols/debug-sections.h"

#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#include "lib/huge-pages.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* Go up to 1.18 names a packed section so, and begins it with the magic and a big-endian size. */
#define GNU_PREFIX ".zdebug_"
#define GNU_MAGIC "ZLIB"
#define GNU_HEADER_SIZE 12

static const char *const used[DEBUG_SECTIONS_USED] = {
	"abbrev", "addr",     "frame", "info",        "line",  "line_str",
	"ranges", "rnglists", "str",   "str_offsets", "types",
};

struct packed_section {
	unsigned method; /* ELFCOMPRESS_* */
	const uint8_t *bytes;
	size_t size;
	uint64_t unpacked_size;
};

static bool is_gnu_packed(const char *name)
{
	return strncmp(name, GNU_PREFIX, strlen(GNU_PREFIX)) == 0;
}

/* Returns -1 if it is not one of them. */
static int index_among_used(const char *name)
{
	if (is_gnu_packed(name) || strncmp(name, ".debug_", strlen(".debug_")) == 0)
		for (int i = 0; i < DEBUG_SECTIONS_USED; i++)
			if (streq(strchr(name, '_') + 1, used[i]))
				return i;
	return -1;
}

static int read_packed(Elf *elf, Elf_Scn *section, bool gnu_style, struct packed_section *ret)
{
	size_t header_size = gnu_style ? GNU_HEADER_SIZE : gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	const Elf_Data *data = elf_rawdata(section, NULL);
	GElf_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB};

	if (!data || !data->d_buf || data->d_size < header_size)
		return -EBADMSG;
	if (gnu_style) {
		if (memcmp(data->d_buf, GNU_MAGIC, strlen(GNU_MAGIC)) != 0)
			return -EBADMSG;
		memcpy(&header.ch_size, (const char *)data->d_buf + strlen(GNU_MAGIC),
		       sizeof(header.ch_size));
		header.ch_size = be64toh(header.ch_size);
	} else if (!gelf_getchdr(section, &header)) {
		return -EBADMSG;
	}
	*ret = (struct packed_section){.method = header.ch_type,
	                               .bytes = (const uint8_t *)data->d_buf + header_size,
	                               .size = data->d_size - header_size,
	                               .unpacked_size = header.ch_size};
	return 0;
}

static int unpack(const struct packed_section *packed, void *to)
{
	struct libdeflate_decompressor *inflater;
	enum libdeflate_result result;

	if (packed->method == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(to, packed->unpacked_size, packed->bytes, packed->size) ==
		                       packed->unpacked_size
		               ? 0
		               : -EBADMSG;
	if (packed->method != ELFCOMPRESS_ZLIB)
		return -EBADMSG;
	inflater = libdeflate_alloc_decompressor();
	if (!inflater)
		return -ENOMEM;
	result = libdeflate_zlib_decompress(inflater, packed->bytes, packed->size, to, packed->unpacked_size,
	                                    NULL);
	libdeflate_free_decompressor(inflater);
	return result == LIBDEFLATE_SUCCESS ? 0 : -EBADMSG;
}

/* Versions of libdw differ in which of the two views they take. libelf frees neither's `d_buf`. */
static int show_unpacked(Elf_Scn *section, GElf_Shdr *header, void *bytes, size_t size)
{
	Elf_Data *views[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		if (!views[i])
			return -EBADMSG;
		views[i]->d_buf = bytes;
		views[i]->d_size = size;
		views[i]->d_type = ELF_T_BYTE;
	}
	header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	return gelf_update_shdr(section, header) ? 0 : -EBADMSG;
}

static int unpack_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header, uint64_t *room, void **ret)
{
	struct packed_section packed;
	int r = read_packed(elf, section, !(header->sh_flags & SHF_COMPRESSED), &packed);

	if (r < 0)
		return r;
	if (packed.unpacked_size > *room)
		return -EFBIG;
	*room -= packed.unpacked_size;
	*ret = malloc_in_huge_pages(MAX(packed.unpacked_size, 1));
	if (!*ret)
		return -ENOMEM;
	r = unpack(&packed, *ret);
	if (r < 0)
		return r;
	/* libdw would unpack it once more. */
	if (packed.unpacked_size >= strlen(GNU_MAGIC) && memcmp(*ret, GNU_MAGIC, strlen(GNU_MAGIC)) == 0)
		return -EBADMSG;
	return show_unpacked(section, header, *ret, packed.unpacked_size);
}

int debug_sections_prepare(const struct elf_file *file, struct debug_sections *ret)
{
	uint64_t room =
		MIN(file->size, SIZE_MAX / DEBUG_SECTIONS_MAX_EXPANSION) * DEBUG_SECTIONS_MAX_EXPANSION;
	bool seen[DEBUG_SECTIONS_USED] = {};
	GElf_Shdr header;
	int r = 0;

	for (Elf_Scn *section = NULL; r >= 0 && (section = elf_file_next_section(file, section, &header));) {
		const char *name = elf_file_section_name(file, &header);
		bool is_packed = (header.sh_flags & SHF_COMPRESSED) || is_gnu_packed(name);
		int index = index_among_used(name);

		if (header.sh_type == SHT_NOBITS || !(is_packed || strstr(name, "debug_")))
			continue;
		if (index < 0 || TAKE_VALUE(seen[index], true)) {
			/* libdw skips a section that has no bytes. */
			header.sh_type = SHT_NOBITS;
			r = gelf_update_shdr(section, &header) ? 0 : -EBADMSG;
		} else if (is_packed) {
			r = unpack_section(file->elf, section, &header, &room, &ret->unpacked[index]);
		}
	}
	return r;
}

void debug_sections_done(struct debug_sections *sections)
{
	for (size_t i = 0; i < DEBUG_SECTIONS_USED; i++)
		free(TAKE_PTR(sections->unpacked[i]));
}
