/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/elf-write.h"

int elf_write_as(const struct elf_file *file, Elf_Type type, void *bytes, size_t size, uint64_t *offset)
{
	Elf_Data data = {.d_buf = bytes, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
	ssize_t written;

	if (!gelf_xlatetof(file->elf, &data, &data, file->header.e_ident[EI_DATA]))
		return -ENOEXEC;
	written = pwrite(file->fd, bytes, size, (off_t)*offset);
	*offset += size;
	return written < 0 ? -errno : (size_t)written < size ? -ENOSPC : 0;
}

int elf_write_section_header(const struct elf_file *file, GElf_Shdr wide, uint64_t *offset)
{
	Elf32_Shdr narrow = {
		.sh_name = wide.sh_name,
		.sh_type = wide.sh_type,
		.sh_flags = (Elf32_Word)wide.sh_flags,
		.sh_addr = (Elf32_Addr)wide.sh_addr,
		.sh_offset = (Elf32_Off)wide.sh_offset,
		.sh_size = (Elf32_Word)wide.sh_size,
		.sh_link = wide.sh_link,
		.sh_info = wide.sh_info,
		.sh_addralign = (Elf32_Word)wide.sh_addralign,
		.sh_entsize = (Elf32_Word)wide.sh_entsize,
	};

	if (gelf_getclass(file->elf) == ELFCLASS32)
		return elf_write_as(file, ELF_T_SHDR, &narrow, sizeof(narrow), offset);
	return elf_write_as(file, ELF_T_SHDR, &wide, sizeof(wide), offset);
}
