/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/twins.h"

#include <sodium.h>

#include "lib/fileid/elf-file.h"

#define PIECE_BYTES (32 << 10)
#define MAX_TABLE_BYTES (UINT64_C(1) << 30)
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

/* The same in every run, because digests are stored. */
static uint64_t stable_hash(const void *bytes, size_t size)
{
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	uint64_t hash;

	crypto_shorthash((uint8_t *)&hash, bytes, size, key);
	return hash;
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

struct loaded_digest {
	crypto_generichash_state state;
	const struct elf_file *file;
	uint64_t budget; /* thousands of segments may each claim the whole file */
};

static int digest_bytes(struct loaded_digest *digest, uint64_t offset, uint64_t size)
{
	uint8_t piece[PIECE_BYTES];

	if (!elf_file_holds(digest->file, offset, size))
		return -ENOEXEC;
	if (size > digest->budget)
		return -EFBIG;
	digest->budget -= size;

	for (uint64_t end = offset + size; offset < end;) {
		ssize_t count =
			pread(digest->file->fd, piece, MIN(end - offset, sizeof(piece)), (off_t)offset);

		if (count <= 0)
			return count < 0 ? -errno : -ESTALE;
		crypto_generichash_update(&digest->state, piece, (size_t)count);
		offset += (uint64_t)count;
	}
	return 0;
}

/* The first segment holds the file's headers. strip rewrites those, so only their meaning is taken. */
static int digest_segment(struct loaded_digest *digest, const GElf_Phdr *segment)
{
	const GElf_Ehdr *header = &digest->file->header;
	const uint64_t layout[] = {segment->p_offset, segment->p_vaddr, segment->p_filesz, segment->p_memsz,
	                           segment->p_flags};
	uint64_t headers = header->e_ehsize, skipped = 0;

	if (header->e_phoff == headers)
		headers += (uint64_t)header->e_phnum * header->e_phentsize;
	if (segment->p_offset < headers)
		skipped = MIN(headers - segment->p_offset, segment->p_filesz);
	crypto_generichash_update(&digest->state, (const uint8_t *)layout, sizeof(layout));
	return digest_bytes(digest, segment->p_offset + skipped, segment->p_filesz - skipped);
}

static int digest_loaded(const struct elf_file *file, struct content_hash *ret)
{
	struct loaded_digest digest = {.file = file, .budget = 2 * file->size};
	GElf_Shdr section;
	GElf_Phdr segment;
	int r = 0;

	if (sodium_init() < 0)
		return -EIO;
	crypto_generichash_init(&digest.state, NULL, 0, sizeof(ret->bytes));
	for (int i = 0; r >= 0 && i < file->header.e_phnum; i++)
		if (gelf_getphdr(file->elf, i, &segment) && segment.p_type == PT_LOAD)
			r = digest_segment(&digest, &segment);
	/* A kernel module has no segments. */
	if (file->header.e_phnum == 0)
		for (Elf_Scn *at = NULL; r >= 0 && (at = elf_file_next_section(file, at, &section));)
			if (section.sh_flags & SHF_ALLOC && section.sh_type != SHT_NOBITS)
				r = digest_bytes(&digest, section.sh_offset, section.sh_size);
	crypto_generichash_final(&digest.state, ret->bytes, sizeof(ret->bytes));
	return r;
}

/* Returns 0 for a file without a section table. */
static uint64_t digest_code_layout(const struct elf_file *file)
{
	GElf_Shdr section;
	uint64_t sum = 0;

	for (Elf_Scn *at = NULL; (at = elf_file_next_section(file, at, &section));)
		if ((section.sh_flags & CODE_FLAGS) == CODE_FLAGS && section.sh_size > 0)
			sum += stable_hash((uint64_t[]){section.sh_addr, section.sh_size},
			                   2 * sizeof(uint64_t));
	return sum;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->name_hash, b->name_hash);
}

static int read_functions(const struct elf_file *file, struct function_symbols *ret)
{
	GElf_Shdr table, strings;
	Elf_Scn *at = NULL;
	Elf_Data *data;
	GElf_Sym symbol;

	while ((at = elf_file_next_section(file, at, &table)) && table.sh_type != SHT_SYMTAB)
		;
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
				.name_hash = stable_hash(name, strnlen(name, PIECE_BYTES)),
			};
	}
	qsort(ret->symbols, ret->count, sizeof(*ret->symbols), compare_functions);
	return 0;
}

/* One table may lack functions and aliases of the other. But where both name an address, one name is shared.
 */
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

int twin_digest_read(int fd, struct twin_digest *ret)
{
	_cleanup_(function_symbols_done) struct function_symbols functions = {};
	_cleanup_elf_file_ struct elf_file file = {};
	int r;

	r = elf_file_open(fd, &file);
	if (r >= 0)
		r = read_functions(&file, &functions);
	if (r < 0)
		return r;
	*ret = (struct twin_digest){.richness = outline_of(&file).richness};
	if (functions.count > 0)
		ret->symbols =
			stable_hash(functions.symbols, functions.count * sizeof(*functions.symbols)) | 1;
	return digest_loaded(&file, &ret->loaded);
}

bool twin_digests_agree(const struct twin_digest *a, const struct twin_digest *b)
{
	return memcmp(&a->loaded, &b->loaded, sizeof(a->loaded)) == 0 &&
	       (a->symbols == 0 || b->symbols == 0 || a->symbols == b->symbols);
}

static int compare_code(const struct elf_file *a, const struct elf_file *b)
{
	struct content_hash left, right;
	int r;

	if (!outline_of(a).has_code || !outline_of(b).has_code) {
		uint64_t ours = digest_code_layout(a), theirs = digest_code_layout(b);

		return ours == 0 || theirs == 0 || ours == theirs;
	}
	r = digest_loaded(a, &left);
	if (r >= 0)
		r = digest_loaded(b, &right);
	return r < 0 ? r : memcmp(&left, &right, sizeof(left)) == 0;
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
