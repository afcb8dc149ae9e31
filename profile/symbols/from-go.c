/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The table is found through the runtime's module data, and not by its section or its magic number. An
 * external linker may leave it no section, a program may embed another one's table, and only the module data
 * says where Go's code starts. That is not the start of .text once there is C code.
 */
#include "profile/symbols/from-go.h"

#include <assert.h>

#define GO_MAX_IMAGE (UINT64_C(2) << 30) /* bytes in all segments */
#define GO_HEADER_WORDS 8                /* where they begin, after the magic number and four bytes */
#define GO_MAX_TRIES 16                  /* tables that are walked, to find the one that is whole */

/* Where a version keeps what. The first three count words of the header, the others of the module data. */
struct go_format {
	uint32_t magic;
	unsigned names, names_end, functions; /* all 0 if offsets count from the header */
	unsigned module_functions;
	unsigned module_text; /* 0 if functions have addresses, and not offsets from the text */
};

static const struct go_format go_formats[] = {
	/* 1.2 */
	{.magic = 0xfffffffb, .module_functions = 3},
	/* 1.16 */
	{.magic = 0xfffffffa, .names = 2, .names_end = 3, .functions = 6, .module_functions = 16},
	/* 1.18 */
	{.magic = 0xfffffff0,
         .names = 3,
         .names_end = 4,
         .functions = 7,
         .module_functions = 16,
         .module_text = 22},
	/* 1.20 */
	{.magic = 0xfffffff1,
         .names = 3,
         .names_end = 4,
         .functions = 7,
         .module_functions = 16,
         .module_text = 22},
};

/* From an address to the end of its segment. */
struct go_span {
	const struct go_image *image;
	const uint8_t *bytes;
	size_t size;
};

struct go_table {
	const struct go_format *format;
	struct go_span header;
	uint64_t n_functions;
	uint64_t rows; /* the offset of the pairs of an entry and a description, which a last entry ends */
	size_t field_size;
	uint64_t text;
};

static struct go_span span_at(const struct go_image *image, uint64_t address)
{
	for (size_t i = 0; i < image->n_segments; i++) {
		const struct go_segment *segment = &image->segments[i];
		uint64_t offset = address - segment->address;

		if (offset < segment->size)
			return (struct go_span){.image = image,
			                        .bytes = segment->bytes + offset,
			                        .size = segment->size - offset};
	}
	return (struct go_span){.image = image};
}

/* Gives 0 beyond the end. */
static uint64_t number_at(const struct go_span *span, uint64_t offset, size_t size)
{
	if (offset > span->size || size > span->size - offset)
		return 0;
	return elf_number(span->bytes + offset, size, span->image->big_endian);
}

static uint64_t module_word(const struct go_span *module, size_t index)
{
	return number_at(module, index * module->image->word_size, module->image->word_size);
}

static uint64_t header_word(const struct go_span *header, size_t index)
{
	return number_at(header, GO_HEADER_WORDS + index * header->image->word_size,
	                 header->image->word_size);
}

static bool read_header(const struct go_image *image, uint64_t address, struct go_table *ret)
{
	struct go_span header = span_at(image, address);
	const struct go_format *format = go_formats;
	uint64_t magic = number_at(&header, 0, 4);

	while (format->magic != magic)
		if (++format == go_formats + ARRAY_SIZE(go_formats))
			return false;
	*ret = (struct go_table){
		.format = format,
		.header = header,
		.n_functions = header_word(&header, 0),
		.rows = format->functions ? header_word(&header, format->functions)
	                                  : GO_HEADER_WORDS + image->word_size,
		.field_size = format->module_text ? 4 : image->word_size,
	};
	return number_at(&header, 4, 2) == 0 && number_at(&header, 7, 1) == image->word_size &&
	       ret->rows < header.size && ret->n_functions > 0 &&
	       ret->n_functions < (header.size - ret->rows) / (2 * ret->field_size);
}

static uint64_t row_field(const struct go_table *go, uint64_t row, unsigned field)
{
	return number_at(&go->header, go->rows + (2 * row + field) * go->field_size, go->field_size);
}

/*
 * The module data begins with the table's address, and has a slice of its rows. The word of the text follows
 * those of the first and the last address. They would disagree in a layout that we do not know, and where the
 * linker has put code of its own between Go's.
 */
static bool read_module(const struct go_span *module, struct go_table *ret)
{
	uint64_t address = module_word(module, 0);
	const struct go_format *format;

	if (address == 0 || !read_header(module->image, address, ret))
		return false;
	format = ret->format;
	if (module_word(module, format->module_functions) != address + ret->rows ||
	    module_word(module, format->module_functions + 1) != ret->n_functions + 1)
		return false;
	if (!format->module_text)
		return true;
	ret->text = module_word(module, format->module_text);
	return module_word(module, format->module_text - 2) == ret->text + row_field(ret, 0, 0) &&
	       module_word(module, format->module_text - 1) ==
	               ret->text + row_field(ret, ret->n_functions, 0);
}

/* A description repeats the function's entry, and then has the offset of its name. Returns false if not. */
static bool read_function(const struct go_table *go, uint64_t row, struct symbol_claim *ret)
{
	uint64_t entry = row_field(go, row, 0), end = row_field(go, row + 1, 0);
	uint64_t description = (go->format->functions ? go->rows : 0) + row_field(go, row, 1);

	*ret = (struct symbol_claim){
		.start = go->text + entry,
		.size = end - entry,
		.name = (uint32_t)number_at(&go->header, description + go->field_size, 4),
	};
	return end >= entry && number_at(&go->header, description, go->field_size) == entry;
}

static int claim_functions(const struct go_table *go, struct symbol_table *table)
{
	uint64_t names = go->format->names ? header_word(&go->header, go->format->names) : 0;
	uint64_t names_end =
		go->format->names ? header_word(&go->header, go->format->names_end) : go->header.size;
	uint32_t lowest = UINT32_MAX, highest = 0;
	const uint8_t *first, *last;
	struct symbol_claim claim;
	int offset, r = 0;

	if (names >= names_end || names_end > go->header.size)
		return 0;
	for (uint64_t row = 0; row < go->n_functions; row++) {
		if (!read_function(go, row, &claim) || claim.name >= names_end - names)
			return 0;
		lowest = MIN(lowest, claim.name);
		highest = MAX(highest, claim.name);
	}
	first = go->header.bytes + names + lowest;
	last = memchr(go->header.bytes + names + highest, '\0', names_end - names - highest);
	if (!last)
		return 0;
	offset = symbol_table_add_strings(table, first, (size_t)(last - first));
	if (offset < 0)
		return offset;

	for (uint64_t row = 0; r >= 0 && row < go->n_functions; row++) {
		read_function(go, row, &claim);
		claim.name = claim.name - lowest + (uint32_t)offset;
		r = symbol_table_claim(table, claim);
	}
	return r < 0 ? r : 1;
}

int symbols_from_go_image(const struct go_image *image, struct symbol_table *table)
{
	unsigned n_tries = 0;
	struct go_table go;
	int r = 0;

	assert(image->word_size == 4 || image->word_size == 8);

	/* The module data is in the last of them, as a rule. */
	for (size_t i = image->n_segments; i-- > 0;) {
		const struct go_segment *segment = &image->segments[i];
		size_t at = -segment->address % image->word_size;

		for (; segment->writable && at < segment->size; at += image->word_size) {
			struct go_span module = {
				.image = image, .bytes = segment->bytes + at, .size = segment->size - at};

			if (!read_module(&module, &go))
				continue;
			r = claim_functions(&go, table);
			if (r != 0 || ++n_tries == GO_MAX_TRIES)
				return r;
		}
	}
	/* Before Go 1.5 there was no module data. */
	if (image->table_section && read_header(image, image->table_section, &go) && !go.format->module_text)
		r = claim_functions(&go, table);
	return r;
}

/* In a position-independent program, a pointer can be 0 on disk. We load it at address 0. */
static int relocate(const GElf_Rela *relocation, void *userdata)
{
	const struct go_image *image = userdata;
	struct go_span place = span_at(image, relocation->r_offset);
	uint64_t value = (uint64_t)relocation->r_addend;

	if (GELF_R_SYM(relocation->r_info) != STN_UNDEF || value == 0 || place.size < image->word_size)
		return 0;
	for (size_t i = 0; i < image->word_size; i++, value >>= 8)
		((uint8_t *)place.bytes)[image->big_endian ? image->word_size - 1 - i : i] = (uint8_t)value;
	return 0;
}

bool elf_may_be_go(Elf *binary)
{
	GElf_Shdr section;

	return elf_section_named(binary, ".noptrdata", &section) || !elf_nextscn(binary, NULL);
}

int symbols_from_go(Elf *binary, const struct elf_layout *layout, struct symbol_table *table)
{
	_cleanup_free_ struct go_segment *segments = calloc(layout->n_loads + 1, sizeof(*segments));
	struct go_image image = {
		.segments = segments,
		.word_size = layout->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8,
		.big_endian = layout->header.e_ident[EI_DATA] == ELFDATA2MSB,
	};
	uint64_t total = 0;
	GElf_Shdr section;

	if (!segments)
		return -ENOMEM;
	if (elf_section_named(binary, ".gopclntab", &section))
		image.table_section = section.sh_addr;

	for (const GElf_Phdr *load = layout->loads; load < layout->loads + layout->n_loads; load++) {
		Elf_Data *data;

		if (load->p_filesz > GO_MAX_IMAGE - total)
			return -EFBIG;
		total += load->p_filesz;
		data = elf_getdata_rawchunk(binary, (int64_t)load->p_offset, load->p_filesz, ELF_T_BYTE);
		if (data)
			segments[image.n_segments++] = (struct go_segment){
				.address = load->p_vaddr,
				.bytes = data->d_buf,
				.size = data->d_size,
				.writable = load->p_flags & PF_W,
			};
	}
	elf_visit_relocations(binary, relocate, &image);
	return symbols_from_go_image(&image, table);
}
