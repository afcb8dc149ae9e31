/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A stub jumps through a slot that a relocation fills, and is named after that relocation's symbol. The slot
 * is read from the stub's code, since the stubs need not be in the order of the relocations.
 */
#include "lib/array.h"
#include "profile/symbols/demangle.h"
#include "profile/symbols/from-elf.h"

#define MAX_STUBS (1 << 20)
#define MAX_STUB_NAME 1024 /* as in perf */

#define X86_STUB_SIZE 16
#define X86_JUMP_SIZE 6
#define ARM64_STUB_SIZE 16
#define ARM64_BTI_C 0xd503245f

struct plt_stub {
	uint64_t slot;
	uint64_t start, size;
	bool named;
};

struct plt_reader {
	Elf *elf;
	struct symbol_table *table;
	size_t n_functions; /* the sorted claims that the table had before */
	Elf_Data *dynsym;
	size_t dynsym_names;
	struct plt_stub *stubs;
	size_t n_stubs, stubs_room;
};

static int add_stub(struct plt_reader *reader, struct plt_stub stub)
{
	if (reader->n_stubs == MAX_STUBS)
		return -EFBIG;
	if (!ARRAY_RESERVE(reader->stubs, reader->stubs_room, reader->n_stubs + 1))
		return -ENOMEM;
	reader->stubs[reader->n_stubs++] = stub;
	return 0;
}

/* Linkers put various prefixes before the jump. A false find does no harm, as no relocation has its slot. */
static int find_x86_stubs(struct plt_reader *reader, const GElf_Shdr *section, const Elf_Data *data,
                          bool wide)
{
	size_t size = section->sh_entsize == 8 ? 8 : X86_STUB_SIZE;
	const uint8_t *code = data->d_buf;
	GElf_Shdr got = {};
	int r = 0;

	if (!wide && !elf_section_named(reader->elf, ".got.plt", &got))
		elf_section_named(reader->elf, ".got", &got);
	for (size_t at = 0; r >= 0 && at + X86_JUMP_SIZE <= data->d_size; at++) {
		struct plt_stub stub = {.start = section->sh_addr + at - at % size, .size = size};

		if (code[at] != 0xff || (code[at + 1] != 0x25 && (wide || code[at + 1] != 0xa3)))
			continue;
		stub.slot = elf_number(code + at + 2, 4, false);
		if (wide)
			stub.slot = section->sh_addr + at + X86_JUMP_SIZE + (uint64_t)(int32_t)stub.slot;
		else if (code[at + 1] == 0xa3)
			stub.slot = (uint32_t)(got.sh_addr + stub.slot);
		r = add_stub(reader, stub);
	}
	return r;
}

/* A stub begins with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`, perhaps after a landing pad. */
static int find_arm64_stubs(struct plt_reader *reader, const GElf_Shdr *section, const Elf_Data *data)
{
	const uint8_t *code = data->d_buf;
	int r = 0;

	for (size_t at = 0; r >= 0 && at + ARM64_STUB_SIZE <= data->d_size; at += 4) {
		uint64_t adrp = elf_number(code + at, 4, false), ldr = elf_number(code + at + 4, 4, false);
		uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), start = section->sh_addr + at;
		size_t pad = at >= 4 && elf_number(code + at - 4, 4, false) == ARM64_BTI_C ? 4 : 0;

		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
			continue;
		pages -= (pages & 0x100000) << 1; /* the sign */
		r = add_stub(reader, (struct plt_stub){
					     .slot = ((start >> 12) + pages) << 12 | (ldr >> 10 & 0xfff) << 3,
					     .start = start - pad,
					     .size = ARM64_STUB_SIZE + pad,
				     });
	}
	return r;
}

/* Without a symbol, the relocation calls a function of this file that picks the target. */
static const char *target_name(const struct plt_reader *reader, const GElf_Rela *relocation)
{
	const struct symbol_claim *claims = reader->table->claims;
	struct symbol_claim key = {.start = (uint64_t)relocation->r_addend};
	GElf_Sym symbol;
	size_t i;

	if (GELF_R_SYM(relocation->r_info) != STN_UNDEF)
		return gelf_getsym(reader->dynsym, (int)GELF_R_SYM(relocation->r_info), &symbol)
		               ? elf_strptr(reader->elf, reader->dynsym_names, symbol.st_name)
		               : NULL;
	i = ARRAY_COUNT_BELOW(claims, reader->n_functions, &key, symbol_claim_compare_starts);
	return i < reader->n_functions && claims[i].start == key.start
	               ? reader->table->strings + claims[i].name
	               : NULL;
}

static int compare_slots(const void *left, const void *right)
{
	return COMPARE(((const struct plt_stub *)left)->slot, ((const struct plt_stub *)right)->slot);
}

static int name_stub(const GElf_Rela *relocation, void *userdata)
{
	struct plt_reader *reader = userdata;
	struct plt_stub *stub = bsearch(&(struct plt_stub){.slot = relocation->r_offset}, reader->stubs,
	                                reader->n_stubs, sizeof(*stub), compare_slots);
	const char *target = stub && !stub->named ? target_name(reader, relocation) : NULL;
	_cleanup_free_ char *demangled = NULL;
	char text[MAX_STUB_NAME + sizeof(PLT_STUB_SUFFIX)];
	int name;

	if (!target || target[0] == '\0')
		return 0;
	stub->named = true;
	/* A demangler would drop the "@plt" later, and leave the name of the target. */
	demangled = symbol_demangle(target);
	snprintf(text, sizeof(text), "%.*s" PLT_STUB_SUFFIX, MAX_STUB_NAME, demangled ?: target);
	name = symbol_table_add_strings(reader->table, text, strlen(text));
	if (name < 0)
		return name;
	return symbol_table_claim(
		reader->table,
		(struct symbol_claim){.start = stub->start, .size = stub->size, .name = (uint32_t)name});
}

int symbols_from_plt(Elf *binary, struct symbol_table *table)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
	struct plt_reader reader = {.elf = binary, .table = table, .n_functions = table->n_claims};
	GElf_Shdr section = {};
	GElf_Ehdr header;
	int r = 0;

	if (!gelf_getehdr(binary, &header) || header.e_type == ET_REL)
		return 0;
	reader.dynsym = elf_section_data(elf_section_of_type(binary, SHT_DYNSYM, &section));
	reader.dynsym_names = reader.dynsym ? section.sh_link : SHN_UNDEF;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(sections); i++) {
		Elf_Data *data = elf_section_data(elf_section_named(binary, sections[i], &section));

		if (data && (header.e_machine == EM_X86_64 || header.e_machine == EM_386))
			r = find_x86_stubs(&reader, &section, data, header.e_machine == EM_X86_64);
		else if (data && header.e_machine == EM_AARCH64)
			r = find_arm64_stubs(&reader, &section, data);
	}
	if (r >= 0 && reader.n_stubs > 0) {
		qsort(reader.stubs, reader.n_stubs, sizeof(*reader.stubs), compare_slots);
		r = elf_visit_relocations(binary, name_stub, &reader);
	}
	free(reader.stubs);
	return r;
}
