/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/twins.h"

#include "lib/fileid/elf-file.h"
#include "lib/hash-table.h"

#define PIECE_BYTES (32 << 10)
#define MAX_TABLE_BYTES (UINT64_C(1) << 30)
#define MAX_NAME_BYTES 4096
#define CODE_FLAGS (SHF_ALLOC | SHF_EXECINSTR)

struct function_symbol {
	uint64_t address, name_hash;
};

struct function_symbols {
	struct function_symbol *symbols; /* sorted */
	size_t count;
};

static void function_symbols_done(struct function_symbols *functions)
{
	free(functions->symbols);
}

static bool segments_are_whole(const struct elf_file *file)
{
	for (int i = 0; i < file->header.e_phnum; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(file->elf, i, &segment) ||
		    (segment.p_type == PT_LOAD && !elf_file_holds(file, segment.p_offset, segment.p_filesz)))
			return false;
	}
	return true;
}

static struct elf_outline outline_of(const struct elf_file *file)
{
	const GElf_Ehdr *header = &file->header;
	struct elf_outline outline = {
		.whole = elf_file_holds(file, header->e_shoff,
	                                (uint64_t)header->e_shnum * header->e_shentsize),
		.has_code = true,
	};
	bool has_mini_debug_info = false;
	uint64_t n_symbols = 0;
	GElf_Shdr section;

	for (Elf_Scn *at = NULL; (at = elf_file_next_section(file, at, &section));) {
		const char *name = elf_file_section_name(file, &section);

		outline.symbol_file |= streq(name, SYMBOL_FILE_SECTION);
		if (section.sh_type == SHT_NOBITS) {
			outline.has_code &= !streq(name, ".text");
			continue;
		}
		outline.whole &= elf_file_holds(file, section.sh_offset, section.sh_size);
		outline.has_dwarf |= streq(name, ".debug_info") || streq(name, ".zdebug_info");
		has_mini_debug_info |= streq(name, ".gnu_debugdata");
		if (section.sh_type == SHT_SYMTAB)
			n_symbols = section.sh_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
	}
	/* Some tools leave the binary's segment table in a debug file as it was. */
	outline.whole &= !outline.has_code || segments_are_whole(file);
	outline.has_symtab = n_symbols > 1;
	outline.richness = n_symbols * 4 + (outline.has_dwarf ? 2 : 0) + has_mini_debug_info;
	return outline;
}

int elf_outline_read(int fd, struct elf_outline *ret)
{
	_cleanup_elf_file_ struct elf_file file = {};
	int r;

	r = elf_file_open(fd, &file);
	if (r < 0)
		return r;
	*ret = outline_of(&file);
	return 0;
}

static int compare_bytes(const struct elf_file *a, uint64_t ours, const struct elf_file *b, uint64_t theirs,
                         uint64_t size)
{
	uint8_t left[PIECE_BYTES], right[PIECE_BYTES];

	if (!elf_file_holds(a, ours, size) || !elf_file_holds(b, theirs, size))
		return 0;
	for (uint64_t done = 0; done < size; done += PIECE_BYTES) {
		size_t length = MIN(size - done, PIECE_BYTES);

		errno = ESTALE;
		if (pread(a->fd, left, length, (off_t)(ours + done)) != (ssize_t)length ||
		    pread(b->fd, right, length, (off_t)(theirs + done)) != (ssize_t)length)
			return -errno;
		if (memcmp(left, right, length) != 0)
			return 0;
	}
	return 1;
}

static bool next_segment(const struct elf_file *file, int *index, GElf_Phdr *ret)
{
	while (*index < file->header.e_phnum && gelf_getphdr(file->elf, (*index)++, ret))
		if (ret->p_type == PT_LOAD)
			return true;
	return false;
}

/* The first segment holds the file's headers. strip rewrites those, so only their meaning is compared. */
static int compare_segments(const struct elf_file *a, const struct elf_file *b)
{
	uint64_t headers = a->header.e_ehsize, compared = 0;
	GElf_Phdr ours, theirs;
	int i = 0, j = 0, r = 1;

	if (a->header.e_phoff == headers)
		headers += (uint64_t)a->header.e_phnum * a->header.e_phentsize;
	while (r > 0 && next_segment(a, &i, &ours)) {
		uint64_t skipped = ours.p_offset < headers ? MIN(headers - ours.p_offset, ours.p_filesz) : 0;

		if (!next_segment(b, &j, &theirs) || ours.p_vaddr != theirs.p_vaddr ||
		    ours.p_filesz != theirs.p_filesz || ours.p_memsz != theirs.p_memsz ||
		    ours.p_flags != theirs.p_flags || (ours.p_filesz > 0 && ours.p_offset != theirs.p_offset))
			return 0;
		/* Thousands of segments may each claim the whole file. */
		compared += MIN(ours.p_filesz, a->size);
		if (compared > 2 * a->size)
			return -EFBIG;
		r = compare_bytes(a, ours.p_offset + skipped, b, ours.p_offset + skipped,
		                  ours.p_filesz - skipped);
	}
	return r > 0 ? !next_segment(b, &j, &theirs) : r;
}

static Elf_Scn *next_code_section(const struct elf_file *file, Elf_Scn *at, GElf_Shdr *ret)
{
	while ((at = elf_file_next_section(file, at, ret)) &&
	       ((ret->sh_flags & CODE_FLAGS) != CODE_FLAGS || ret->sh_size == 0))
		;
	return at;
}

/* For files with no segments to compare: a kernel module, and a debug file, which has no bytes either. */
static int compare_code_sections(const struct elf_file *a, const struct elf_file *b)
{
	Elf_Scn *left = NULL, *right = NULL;
	uint64_t compared = 0;
	GElf_Shdr ours, theirs;
	int r = 1;

	if (a->header.e_shnum == 0 || b->header.e_shnum == 0)
		return 1;
	while (r > 0 && (left = next_code_section(a, left, &ours))) {
		right = next_code_section(b, right, &theirs);
		if (!right || ours.sh_addr != theirs.sh_addr || ours.sh_size != theirs.sh_size)
			return 0;
		if (ours.sh_type == SHT_NOBITS || theirs.sh_type == SHT_NOBITS)
			continue;
		compared += MIN(ours.sh_size, a->size);
		r = compared > a->size ? -EFBIG
		                       : compare_bytes(a, ours.sh_offset, b, theirs.sh_offset, ours.sh_size);
	}
	return r > 0 ? !next_code_section(b, right, &theirs) : r;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->name_hash, b->name_hash);
}

static int read_functions(const struct elf_file *file, struct function_symbols *ret)
{
	GElf_Shdr table, strings;
	Elf_Scn *at = elf_section_of_type(file->elf, SHT_SYMTAB, &table);
	Elf_Data *data;
	GElf_Sym symbol;

	if (!at || !gelf_getshdr(elf_getscn(file->elf, table.sh_link), &strings))
		return 0;
	if (table.sh_size > MAX_TABLE_BYTES || strings.sh_size > MAX_TABLE_BYTES ||
	    strings.sh_flags & SHF_COMPRESSED)
		return -EFBIG;
	data = elf_getdata(at, NULL);
	if (!data)
		return -ENOEXEC;
	ret->symbols = calloc(data->d_size / sizeof(Elf32_Sym) + 1, sizeof(*ret->symbols));
	if (!ret->symbols)
		return -ENOMEM;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, table.sh_link, symbol.st_name);

		if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			ret->symbols[ret->count++] = (struct function_symbol){
				.address = symbol.st_value,
				.name_hash = hash_bytes(name, strnlen(name, MAX_NAME_BYTES), 0),
			};
	}
	qsort(ret->symbols, ret->count, sizeof(*ret->symbols), compare_functions);
	return 0;
}

/* One table may lack functions and aliases of the other. Where both name an address, they share a name. */
static bool functions_contradict(const struct function_symbols *a, const struct function_symbols *b)
{
	size_t i = 0, j = 0;

	while (i < a->count && j < b->count) {
		uint64_t address = MIN(a->symbols[i].address, b->symbols[j].address);
		bool in_both = a->symbols[i].address == b->symbols[j].address, shared = false;

		while (i < a->count && a->symbols[i].address == address && j < b->count &&
		       b->symbols[j].address == address) {
			int order = compare_functions(&a->symbols[i], &b->symbols[j]);

			shared |= order == 0;
			i += order <= 0;
			j += order >= 0;
		}
		if (in_both && !shared)
			return true;
		while (i < a->count && a->symbols[i].address == address)
			i++;
		while (j < b->count && b->symbols[j].address == address)
			j++;
	}
	return false;
}

static int compare_code(const struct elf_file *a, const struct elf_file *b)
{
	if (!outline_of(a).has_code || !outline_of(b).has_code || (!a->header.e_phnum && !b->header.e_phnum))
		return compare_code_sections(a, b);
	return compare_segments(a, b);
}

int twins_compare(int a, int b)
{
	_cleanup_(function_symbols_done) struct function_symbols ours = {}, theirs = {};
	_cleanup_elf_file_ struct elf_file left = {}, right = {};
	int r;

	r = elf_file_open(a, &left);
	if (r >= 0)
		r = elf_file_open(b, &right);
	if (r >= 0)
		r = compare_code(&left, &right);
	if (r <= 0 || !outline_of(&left).has_symtab || !outline_of(&right).has_symtab)
		return r;
	r = read_functions(&left, &ours);
	if (r >= 0)
		r = read_functions(&right, &theirs);
	return r < 0 ? r : !functions_contradict(&ours, &theirs);
}
