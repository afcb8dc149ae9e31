/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/elf-parts.h"

#include "lib/array.h"

/* Linkers make two or three. Any number of section headers could point at the same bytes. */
#define MAX_RELOCATION_SECTIONS 8

int elf_layout_read(Elf *elf, struct elf_layout *ret)
{
	size_t n_segments, room = 0;
	GElf_Phdr segment;

	*ret = (struct elf_layout){};
	if (!gelf_getehdr(elf, &ret->header) || elf_getphdrnum(elf, &n_segments) < 0 || n_segments > PN_XNUM)
		return -ENOEXEC;
	for (int i = 0; i < (int)n_segments; i++) {
		if (!gelf_getphdr(elf, i, &segment))
			return -ENOEXEC;
		if (segment.p_type != PT_LOAD)
			continue;
		if (ret->n_loads == ELF_MAX_LOADS)
			return -EFBIG;
		if (!ARRAY_RESERVE(ret->loads, room, ret->n_loads + 1))
			return -ENOMEM;
		ret->loads[ret->n_loads++] = segment;
	}
	return 0;
}

bool elf_layout_address(const struct elf_layout *layout, uint64_t offset, uint64_t *ret)
{
	for (size_t i = 0; i < layout->n_loads; i++) {
		const GElf_Phdr *load = &layout->loads[i];

		if (offset >= load->p_offset && offset - load->p_offset < load->p_filesz) {
			*ret = offset - load->p_offset + load->p_vaddr;
			return true;
		}
	}
	return false;
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr packed;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) || header.sh_size > ELF_MAX_SECTION)
		return NULL;
	if ((header.sh_flags & SHF_COMPRESSED) &&
	    (!gelf_getchdr(section, &packed) || packed.ch_size > ELF_MAX_SECTION ||
	     elf_compress(section, 0, 0) < 0))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size > 0 ? data : NULL;
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *ret)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
	return true;
}

int elf_visit_relocations(Elf *elf, elf_relocation_visitor visit, void *userdata)
{
	Elf_Scn *section = NULL;
	unsigned n_sections = 0;
	int r = 0;

	while (r >= 0 && n_sections < MAX_RELOCATION_SECTIONS && (section = elf_nextscn(elf, section))) {
		GElf_Rela relocation;
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
		    (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
			continue;
		n_sections++;
		data = elf_section_data(section);
		for (int i = 0; r >= 0 && data && get_relocation(data, i, &relocation); i++)
			r = visit(&relocation, userdata);
	}
	return r;
}
