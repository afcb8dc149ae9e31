/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/elfid.h"

#include <endian.h>
#include <gelf.h>
#include <sys/stat.h>

#include "lib/fileid/elf-notes.h"
#include "lib/macro.h"

/* libelf allocates by what the file claims. These bound it to about a megabyte each. */
#define MAX_HEADERS 4096
#define MAX_NOTE_BYTES (1U << 20)

DEFINE_CLEANUP(Elf *, elf_end)

struct note_search {
	Elf *elf;
	uint64_t file_size;
	uint64_t note_bytes;
	bool cut_short;
	struct elfid found;
};

union header {
	unsigned char ident[EI_NIDENT];
	Elf32_Ehdr narrow;
	Elf64_Ehdr wide;
};

/* libelf tells a failed read from a malformed file only by errno. The latter just has no ID. */
static int libelf_failure(void)
{
	return -errno;
}

static bool has_too_many_headers(const union header *header)
{
	bool wide = header->ident[EI_CLASS] == ELFCLASS64, big = header->ident[EI_DATA] == ELFDATA2MSB;
	bool has_sections = wide ? header->wide.e_shoff : header->narrow.e_shoff;
	uint16_t sections = wide ? header->wide.e_shnum : header->narrow.e_shnum;
	uint16_t segments = wide ? header->wide.e_phnum : header->narrow.e_phnum;

	sections = big ? be16toh(sections) : le16toh(sections);
	segments = big ? be16toh(segments) : le16toh(segments);
	/* A count of 0 says that the real one did not fit. */
	return segments > MAX_HEADERS || sections > MAX_HEADERS || (has_sections && sections == 0);
}

/* Like the kernel, takes the first ID that fits, even after one that does not. */
static int search_notes(struct note_search *search, uint64_t offset, uint64_t size, uint64_t alignment)
{
	size_t at = 0, id_size;
	Elf_Data *data;

	if (offset >= search->file_size || size == 0)
		return 0;
	size = MIN(size, search->file_size - offset);
	if (size > MAX_NOTE_BYTES - search->note_bytes) {
		size = MAX_NOTE_BYTES - search->note_bytes;
		search->cut_short = true;
	}
	search->note_bytes += size;

	errno = 0;
	data = elf_getdata_rawchunk(search->elf, (int64_t)offset, size,
	                            alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	if (!data)
		return libelf_failure();

	for (const void *id; (id = build_id_note_next(data, &at, &id_size));) {
		bool fits = id_size <= BUILD_ID_MAX;

		if (id_size == 0 || (!fits && search->found.status == ELFID_TOO_LONG))
			continue;

		search->found = (struct elfid){
			.status = fits ? ELFID_FOUND : ELFID_TOO_LONG,
			.id = build_id_make(id, id_size),
		};

		if (fits)
			break;
	}
	return 0;
}

static bool kernel_parses(const GElf_Ehdr *header)
{
	bool native = (header->e_ident[EI_DATA] == ELFDATA2MSB) == (BYTE_ORDER == BIG_ENDIAN);

	return native && (header->e_type == ET_EXEC || header->e_type == ET_DYN);
}

/* The demands of the strictest parser, that of Linux before 6.12. */
static bool is_within_reach(Elf *elf, const GElf_Ehdr *header, const GElf_Phdr *notes)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

	return header->e_phoff == gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT) &&
	       header->e_phoff + gelf_fsize(elf, ELF_T_PHDR, header->e_phnum, EV_CURRENT) <= page &&
	       notes->p_offset < page && notes->p_filesz <= page - notes->p_offset;
}

static int search_segments(struct note_search *search, const GElf_Ehdr *header)
{
	for (int i = 0; i < header->e_phnum; i++) {
		GElf_Phdr segment;
		int r;

		errno = 0;
		if (!gelf_getphdr(search->elf, i, &segment))
			return libelf_failure();
		if (segment.p_type != PT_NOTE)
			continue;
		r = search_notes(search, segment.p_offset, segment.p_filesz, segment.p_align);
		if (r < 0)
			return r;
		if (search->found.status != ELFID_FOUND)
			continue;
		if (kernel_parses(header)) {
			search->found.within_reach = is_within_reach(search->elf, header, &segment);
			search->found.segment_table = (struct byte_range){
				header->e_phoff, gelf_fsize(search->elf, ELF_T_PHDR, i + 1, EV_CURRENT)};
			search->found.notes = (struct byte_range){segment.p_offset, segment.p_filesz};
		}
		break;
	}
	return 0;
}

/* Some linkers leave the note outside every PT_NOTE segment. */
static int search_sections(struct note_search *search)
{
	Elf_Scn *handle = NULL;

	while (search->found.status == ELFID_NONE && (handle = elf_nextscn(search->elf, handle))) {
		GElf_Shdr section;
		int r;

		errno = 0;
		if (!gelf_getshdr(handle, &section))
			return libelf_failure();
		if (section.sh_type != SHT_NOTE)
			continue;
		r = search_notes(search, section.sh_offset, section.sh_size, section.sh_addralign);
		if (r < 0)
			return r;
	}
	return 0;
}

int elfid_read(int fd, struct elfid *ret)
{
	_cleanup_(elf_endp) Elf *elf = NULL;
	union header raw = {};
	struct note_search search;
	struct stat status;
	GElf_Ehdr header;
	int r;

	*ret = (struct elfid){.status = ELFID_NOT_ELF};
	if (fstat(fd, &status) < 0)
		return -errno;
	/* This also keeps us from reading the likes of /proc/kmsg. */
	if (status.st_size < (off_t)sizeof(Elf32_Ehdr))
		return 0;
	if (pread(fd, &raw, sizeof(raw), 0) < 0)
		return -errno;
	if (memcmp(raw.ident, ELFMAG, SELFMAG) != 0)
		return 0;
	if (has_too_many_headers(&raw))
		return -EFBIG;

	elf_version(EV_CURRENT);
	errno = 0;
	/* Not mapped: a file that shrinks would raise SIGBUS. */
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!elf || !gelf_getehdr(elf, &header))
		return libelf_failure();

	search = (struct note_search){
		.elf = elf, .file_size = (uint64_t)status.st_size, .found.status = ELFID_NONE};
	r = search_segments(&search, &header);
	if (r >= 0)
		r = search_sections(&search);
	if (r < 0)
		return r;
	if (search.found.status == ELFID_NONE && search.cut_short)
		return -EFBIG;
	*ret = search.found;
	return 0;
}

enum reason elfid_reason(const struct elfid *id)
{
	switch (id->status) {
	case ELFID_FOUND:
		return id->within_reach ? REASON_PAGE_NOT_CACHED : REASON_NOTE_OUT_OF_REACH;
	case ELFID_TOO_LONG:
		return REASON_ID_TOO_LONG;
	case ELFID_NONE:
		return REASON_NO_ID;
	default:
		return REASON_NOT_ELF;
	}
}
