/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/file-names.h"

#include "lib/clock.h"
#include "lib/fileid/elf-file.h"
#include "lib/log.h"
#include "profile/symbols/from-elf.h"
#include "profile/symbols/from-go.h"
#include "profile/symbols/from-jit.h"

#define KALLSYMS_MAX_SIZE (256 << 20)

/* It is read with pread(), since a mapping would kill us if a deploy cut the file. */
struct elf_source {
	int fd;
	struct elf_file file;
	bool held;
};

static void elf_source_close(struct elf_source *source)
{
	elf_file_close(&source->file);
	closep(&source->fd);
	*source = (struct elf_source){.fd = -1};
}

static int elf_source_open(struct elf_source *source, struct places *places, struct needed_file *file,
                           enum artifact artifact)
{
	struct found found;
	int r = places_open(places, file, artifact, &found);

	elf_source_close(source);
	if (r < 0)
		return r;
	source->fd = found.fd;
	source->held = found.held;
	return elf_file_open(found.fd, &source->file);
}

static bool has_section(const struct elf_source *source, GElf_Word type)
{
	GElf_Shdr section;

	return elf_section_of_type(source->file.elf, type, &section);
}

static bool has_section_named(const struct elf_source *source, const char *name)
{
	GElf_Shdr section;

	return elf_section_named(source->file.elf, name, &section);
}

static bool open_minidebuginfo(struct elf_source *source, const struct elf_source *binary)
{
	elf_source_close(source);
	source->fd = minidebuginfo_open(binary->file.elf);
	source->held = binary->held;
	return source->fd >= 0 && elf_file_open(source->fd, &source->file) >= 0 &&
	       has_section(source, SHT_SYMTAB);
}

static bool open_symtab(struct elf_source *source, struct places *places, struct needed_file *file,
                        enum artifact artifact)
{
	return elf_source_open(source, places, file, artifact) >= 0 && has_section(source, SHT_SYMTAB);
}

/* `strip -x` leaves a .symtab without the local functions. perf then looks no further. */
static int claim_with_own_symtab(struct file_names *names, struct places *places, struct needed_file *file,
                                 const struct elf_source *binary)
{
	_cleanup_(elf_source_close) struct elf_source other = {.fd = -1};
	_cleanup_(symbol_table_done) struct symbol_table richer = {};
	int gaps = symbols_from_elf(binary->file.elf, binary->file.elf, &names->table), r;

	names->complete = gaps == ELF_GAPS_NONE;
	names->has_dwarf = has_section_named(binary, ".debug_info");
	/* The cache renames the table in a copy that has a symbol file, to hide it from perf. */
	names->sources.perf_needs_symbol_file =
		gaps == ELF_GAPS_MISLEADING || !has_section_named(binary, ".symtab");
	if (gaps <= ELF_GAPS_NONE || !open_symtab(&other, places, file, ARTIFACT_DEBUG))
		return gaps;
	r = symbols_from_elf(binary->file.elf, other.file.elf, &richer);
	names->complete = true;
	if (r < 0 || richer.n_claims <= names->table.n_claims)
		return r;
	symbol_table_done(&names->table);
	names->table = TAKE_VALUE(richer, (struct symbol_table){});
	names->sources.perf_needs_symbol_file = true;
	names->sources.held &= other.held;
	return 0;
}

/* Sets `ret_go` if Go's table may have more. MiniDebugInfo may hold only a Go program's C functions. */
static int claim_for_stripped(struct file_names *names, struct places *places, struct needed_file *file,
                              const struct elf_source *binary, bool *ret_go)
{
	_cleanup_(elf_source_close) struct elf_source other = {.fd = -1};
	Elf *elf = binary->file.elf;

	if (open_symtab(&other, places, file, ARTIFACT_DEBUG)) {
		names->complete = true;
		names->has_dwarf = has_section_named(&other, ".debug_info");
		/* Without a .dynsym perf takes the debug file's segments, whose offsets are wrong. */
		names->sources.perf_needs_symbol_file = !has_section(binary, SHT_DYNSYM);
	} else {
		*ret_go = elf_may_be_go(elf);
		names->complete = open_minidebuginfo(&other, binary);
		/* A symbol file may have been made from a debug file that is gone. */
		if (!names->complete &&
		    (*ret_go || !open_symtab(&other, places, file, ARTIFACT_SYMBOL_FILE))) {
			names->sources.perf_needs_symbol_file = elf_dynsym_misleads_perf(elf);
			return symbols_from_elf(elf, NULL, &names->table);
		}
		names->sources.perf_needs_symbol_file = true;
	}
	names->sources.held &= other.held;
	return symbols_from_elf(elf, other.file.elf, &names->table);
}

static hashval_t hash_binary(const void *entry)
{
	return hash_bytes(&((const struct file_names *)entry)->status.st_ino, sizeof(ino_t), 0);
}

static int same_binary(const void *left, const void *right)
{
	const struct stat *a = &((const struct file_names *)left)->status;
	const struct stat *b = &((const struct file_names *)right)->status;

	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_ns(&a->st_ctim) == timespec_ns(&b->st_ctim);
}

htab_t file_names_index_new(void)
{
	return hash_table_new(hash_binary, same_binary, NULL);
}

/* Under its other path, the binary may have had no debug file beside it. */
static bool serves_too(const struct file_names *known, struct places *places, struct needed_file *file)
{
	_cleanup_(elf_source_close) struct elf_source debug = {.fd = -1};

	return known->complete || !open_symtab(&debug, places, file, ARTIFACT_DEBUG);
}

static int read_binary(struct file_names *names, struct places *places, struct needed_file *file,
                       htab_t index)
{
	_cleanup_(elf_source_close) struct elf_source binary = {.fd = -1};
	int r = elf_source_open(&binary, places, file, ARTIFACT_BINARY);
	struct file_names *known;
	bool go = false;

	/* A symbol file has the binary's segments, and so can stand in for it. */
	if (r < 0 && !open_symtab(&binary, places, file, ARTIFACT_SYMBOL_FILE))
		return r;
	if (fstat(binary.fd, &names->status) < 0)
		return -errno;
	known = htab_find(index, names);
	if (known && serves_too(known, places, file)) {
		names->same_as = known;
		return 0;
	}

	names->sources.held = binary.held;
	if (!elf_section_named(binary.file.elf, ".plt", &names->plt))
		names->plt = (GElf_Shdr){};
	r = elf_layout_read(binary.file.elf, &names->layout);
	if (r >= 0)
		r = has_section(&binary, SHT_SYMTAB) ? claim_with_own_symtab(names, places, file, &binary)
		                                     : claim_for_stripped(names, places, file, &binary, &go);
	if (r >= 0)
		r = symbols_from_plt(binary.file.elf, &names->table);
	if (r >= 0 && go) {
		r = symbols_from_go(binary.file.elf, &names->layout, &names->table);
		names->sources.perf_needs_symbol_file |= r > 0;
	}
	names->sources.perf_needs_symbol_file &= file->kind == MMAP_FILE;
	return r < 0 ? r : symbol_table_seal(&names->table);
}

/* Takes the descriptor. */
static int open_stream(int fd, uint64_t max_size, FILE **ret)
{
	_cleanup_close_ int owned = fd;
	struct stat status;

	if (fstat(fd, &status) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	if ((uint64_t)status.st_size > max_size)
		return -EFBIG;
	*ret = fdopen(fd, "r");
	if (!*ret)
		return -errno;
	TAKE_FD(owned);
	return 0;
}

static int read_kernel(struct file_names *names, FILE *kallsyms, const struct needed_file *file)
{
	bool other_boot = names->kallsyms.skip_modules;
	int r = symbols_from_kallsyms(kallsyms, &names->kallsyms, &names->table);

	if (r < 0)
		return r;
	/* Each boot puts the kernel at another address. */
	if (other_boot && (names->kallsyms.anchor_address == 0 || file->mappings[0]->offset == 0))
		return -ENOENT;
	return symbol_table_seal(&names->table);
}

static int read_jitdump(struct file_names *names, FILE *stream, const struct mapping *mapping, bool monotonic)
{
	int clock = symbols_from_jitdump(stream, &names->table);
	unsigned n_ancestors = 0;

	if (clock < 0)
		return clock;
	names->sources.perf_needs_symbol_file = true;
	if (clock != JITDUMP_MONOTONIC || !monotonic)
		return jit_history_drop_reused(&names->table);
	while (n_ancestors < JIT_MAX_ANCESTORS && mapping->jit && (mapping = mapping->jit->parent))
		n_ancestors++;
	return jit_history_init(&names->history, &names->table, n_ancestors);
}

static int read_jit(struct file_names *names, struct places *places, struct needed_file *file,
                    enum artifact artifact, bool monotonic)
{
	_cleanup_fclose_ FILE *stream = NULL;
	struct found found;
	int r = places_open(places, file, artifact, &found);

	if (r >= 0)
		r = open_stream(found.fd, artifact == ARTIFACT_JITDUMP ? JITDUMP_MAX_SIZE : JIT_MAP_MAX_SIZE,
		                &stream);
	if (r < 0)
		return r;
	r = artifact == ARTIFACT_JITDUMP ? read_jitdump(names, stream, file->mappings[0], monotonic)
	                                 : symbols_from_jit_map(stream, &names->table);
	if (r < 0)
		return r;
	names->sources.perf_needs_symbol_file |= r > 0;
	r = symbol_table_seal(&names->table);
	if (r < 0)
		return r;
	names->sources.perf_needs_symbol_file |= names->table.had_overlaps;
	names->sources.held = found.held;
	names->complete = true;
	names->returned = calloc(names->table.n_symbols + 1, sizeof(*names->returned));
	return names->returned ? 0 : -ENOMEM;
}

static void settle(struct file_names *names, const struct needed_file *file, int error)
{
	if (error >= 0)
		return;
	if (error == -EFBIG || error == -ENOMEM || error == -EBADMSG || error == -EIO)
		log_warning_errno(error, "Cannot read the symbols of %s: %m", file->path);
	file_names_done(names);
	names->sources.error = error;
}

void file_names_read_binary(struct file_names *names, struct places *places, struct needed_file *file,
                            htab_t index)
{
	int r = read_binary(names, places, file, index);
	void **slot = r >= 0 && !names->same_as ? htab_find_slot(index, names, INSERT) : NULL;

	if (slot)
		*slot = names;
	settle(names, file, r);
}

FILE *file_names_open_kernel(struct file_names *names, struct places *places, struct needed_file *file)
{
	const char *bracket = strchr(file->mappings[0]->path, ']');
	FILE *kallsyms = NULL;
	struct found found = {};
	int r = places_open(places, file, ARTIFACT_KALLSYMS, &found);

	names->sources.held = found.held;
	names->complete = true;
	names->kallsyms =
		(struct kallsyms){.anchor = bracket ? bracket + 1 : "", .skip_modules = found.other_boot};
	settle(names, file, r < 0 ? r : open_stream(found.fd, KALLSYMS_MAX_SIZE, &kallsyms));
	return kallsyms;
}

void file_names_read_kernel(struct file_names *names, FILE *kallsyms, const struct needed_file *file)
{
	settle(names, file, read_kernel(names, kallsyms, file));
}

/* A jitdump has times, and so says more than a map. */
void file_names_read_jit(struct file_names *names, struct places *places, struct needed_file *file,
                         bool monotonic)
{
	int of_dump = read_jit(names, places, file, ARTIFACT_JITDUMP, monotonic), of_map;

	if (of_dump >= 0)
		return;
	file_names_done(names);
	of_map = read_jit(names, places, file, ARTIFACT_JIT_MAP, monotonic);
	settle(names, file, of_map == -ENOENT ? of_dump : of_map);
}

void file_names_done(struct file_names *names)
{
	symbol_table_done(&names->table);
	free(names->layout.loads);
	free(names->kallsyms.modules);
	jit_history_done(&names->history);
	free(names->returned);
	*names = (struct file_names){};
}
