/* SPDX-License-Identifier: GPL-2.0-only */
#include "tests/helpers/image.h"

#include <elf.h>
#include <endian.h>

#include "lib/macro.h"

#define SECTIONS_AT 128
#define AFTER_HEADERS 256

struct writer {
	uint8_t *bytes;
	bool narrow;
	bool big;
};

static void put(const struct writer *writer, size_t at, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		writer->bytes[at + (writer->big ? size - 1 - i : i)] = (uint8_t)(value >> 8 * i);
}

#define PUT_AS(writer, at, type, member, value) \
	put(writer, (at) + offsetof(type, member), sizeof(((type *)NULL)->member), value)
#define PUT(writer, at, type, member, value) \
	((writer)->narrow ? PUT_AS(writer, at, Elf32_##type, member, value) \
	                  : PUT_AS(writer, at, Elf64_##type, member, value))

size_t image_write(int fd, const struct image *image)
{
	size_t note_at = image->note_at ?: AFTER_HEADERS, note_size = 16 + roundup(image->id_size, 4);
	size_t header_size = image->narrow ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr);
	size_t section_size = image->narrow ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
	size_t size = note_at + note_size;
	_cleanup_free_ uint8_t *bytes = calloc(1, size);
	const struct writer *out =
		&(struct writer){bytes, image->narrow, image->foreign != (BYTE_ORDER == BIG_ENDIAN)};

	if (!bytes)
		abort();
	memcpy(bytes, ELFMAG, sizeof(ELFMAG));
	bytes[EI_CLASS] = image->narrow ? ELFCLASS32 : ELFCLASS64;
	bytes[EI_DATA] = out->big ? ELFDATA2MSB : ELFDATA2LSB;
	bytes[EI_VERSION] = EV_CURRENT;
	PUT(out, 0, Ehdr, e_type, ET_DYN);
	PUT(out, 0, Ehdr, e_version, EV_CURRENT);
	PUT(out, 0, Ehdr, e_phoff, header_size);
	PUT(out, 0, Ehdr, e_phentsize, image->narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr));
	PUT(out, 0, Ehdr, e_phnum, image->code_size > 0 ? 2 : 1);
	if (image->code_size > 0) {
		size_t at = header_size + (image->narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr));

		PUT(out, at, Phdr, p_type, PT_LOAD);
		PUT(out, at, Phdr, p_flags, PF_R | PF_X);
		PUT(out, at, Phdr, p_filesz, image->code_size);
		PUT(out, at, Phdr, p_memsz, image->code_size);
	}
	if (image->in_section) {
		PUT(out, 0, Ehdr, e_shoff, SECTIONS_AT);
		PUT(out, 0, Ehdr, e_shentsize, section_size);
		PUT(out, 0, Ehdr, e_shnum, 2);
		PUT(out, SECTIONS_AT + section_size, Shdr, sh_type, SHT_NOTE);
		PUT(out, SECTIONS_AT + section_size, Shdr, sh_offset, note_at);
		PUT(out, SECTIONS_AT + section_size, Shdr, sh_size, note_size);
	} else {
		PUT(out, header_size, Phdr, p_type, PT_NOTE);
		PUT(out, header_size, Phdr, p_offset, note_at);
		PUT(out, header_size, Phdr, p_filesz, note_size);
	}

	PUT(out, note_at, Nhdr, n_namesz, sizeof("GNU"));
	PUT(out, note_at, Nhdr, n_descsz, image->id_size);
	PUT(out, note_at, Nhdr, n_type, NT_GNU_BUILD_ID);
	memcpy(bytes + note_at + 12, "GNU", sizeof("GNU"));
	for (size_t i = 0; i < image->id_size; i++)
		bytes[note_at + 16 + i] = (uint8_t)(image->seed + i);

	if (ftruncate(fd, 0) < 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
		abort();
	return size;
}

bool is_image_id(const uint8_t *id, size_t size, uint8_t seed)
{
	for (size_t i = 0; i < size; i++)
		if (id[i] != (uint8_t)(seed + i))
			return false;
	return size > 0;
}
