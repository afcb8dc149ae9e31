/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/keep-file.h"

#include <assert.h>
#include <sys/mman.h>

#include "lib/content-id.h"
#include "lib/fileid/elfid.h"
#include "lib/log.h"
#include "profile/cache/id-note.h"
#include "profile/places/kernel-files.h"

/* One file on its way into the target. */
struct keeping {
	struct analysis *analysis;
	const struct keep_options *options;
	struct needed_file *file;
	struct cache_key key;
};

/* Returns whether `result` is a success. What is merely not to be had shows in the file's risk. */
static bool note_result(const struct keeping *keeping, int result)
{
	struct kept *kept = &keeping->analysis->kept;

	if (result >= 0)
		return true;
	if (result == -ESTALE || result == -EEXIST || result == -ENOEXEC || kept->error < 0)
		log_debug_errno(result, "Cannot keep %s: %m", keeping->key.path);
	else
		kept->error = log_error_errno(result, "Cannot add %s to the build ID cache in %s: %m",
		                              keeping->key.path, cache_directory(keeping->options->target));
	return false;
}

static int put(const struct keeping *keeping, enum cache_role role, int fd)
{
	struct cache_key key = keeping->key;

	key.role = role;
	return cache_entry_put(keeping->options->target, &key, fd);
}

static int open_artifact(const struct keeping *keeping, enum artifact artifact)
{
	struct found found;

	return places_open(keeping->analysis->places, keeping->file, artifact, &found) ?: found.fd;
}

static int make_content_id(int fd, struct build_id *ret)
{
	struct content_hash hash;
	int r = file_copy(fd, -1, NULL, &hash);

	if (r >= 0)
		*ret = content_id_make(&hash);
	return r;
}

static int put_symbol_file(struct keeping *keeping, enum cache_role role)
{
	_cleanup_close_ int fd = memfd_create("symbols", MFD_CLOEXEC);
	struct build_id *id = &keeping->key.id;
	int r;

	if (fd < 0)
		return -errno;
	r = symbols_write_file(keeping->analysis->symbols, keeping->file, id->size > 0 ? id : NULL, fd);
	if (r >= 0 && id->size == 0)
		r = make_content_id(fd, id);
	return r < 0 ? r : put(keeping, role, fd);
}

bool keep_symbol_file(struct analysis *analysis, const struct keep_options *options, struct needed_file *file,
                      struct cache_key *key)
{
	struct keeping keeping = {.analysis = analysis, .options = options, .file = file, .key = *key};
	bool there = note_result(&keeping, put_symbol_file(&keeping, key->role));

	*key = keeping.key;
	return there;
}

/* A newer perf takes such an ID for none, and reads whatever is at the path. */
static bool is_all_zeros(const struct build_id *id)
{
	return id->size > 0 && build_id_compare(id, &(struct build_id){.size = id->size}) == 0;
}

/* perf rounds the length of a file's ID up to 4 bytes, and then takes it for another. */
static bool perf_can_read(const struct build_id *id)
{
	return id->size > 0 && id->size % 4 == 0 && !is_all_zeros(id);
}

/* dwz moves what several debug files share into one more, which has an ID of its own. */
static int put_shared_debug_file(const struct keeping *keeping)
{
	_cleanup_close_ int fd = open_artifact(keeping, ARTIFACT_DEBUG_ALT);
	struct cache_key key = {.role = CACHE_DEBUG};

	if (fd >= 0)
		key.id = id_note_read(fd);
	return perf_can_read(&key.id) ? cache_entry_put(keeping->options->target, &key, fd) : 0;
}

/* The file is kept all the same, so a lack of room for one more copy is no failure. */
static void mend_stubs(const struct keeping *keeping)
{
	int r = cache_entry_mend_stubs(keeping->options->target, &keeping->key.id);

	if (r < 0)
		log_warning_errno(r, "perf 6.1 may misname the PLT of %s, as its copy cannot be mended: %m",
		                  keeping->key.path);
}

/* A symbol file hides the debug file from perf, so it comes second, and only while it is needed. */
static int put_names(struct keeping *keeping)
{
	struct symbols_sources sources = symbols_sources(keeping->analysis->symbols, keeping->file);
	_cleanup_close_ int debug = open_artifact(keeping, ARTIFACT_DEBUG);
	int r = debug < 0 ? 0 : put(keeping, CACHE_DEBUG, debug);

	if (r >= 0 && sources.perf_needs_symbol_file)
		r = put_symbol_file(keeping, CACHE_SYMBOL_FILE);
	if (r >= 0 && sources.sampled_in_plt)
		mend_stubs(keeping);
	return r;
}

static int give_id(const struct keeping *keeping)
{
	const struct needed_file *file = keeping->file;
	const struct replaced replaced = {.id = file->id, .file = file->mappings[0]->file};
	int r = 0;

	for (size_t i = 0; i < file->n_mappings; i++)
		((struct mapping *)file->mappings[i])->new_id = keeping->key.id;
	if (build_id_is_content_id(&keeping->key.id))
		r = stats_set_replaced(&keeping->analysis->recording.perfdata->stats, &keeping->key.id,
		                       &replaced);
	/* The ID itself is enough to find the file by. */
	return r == -E2BIG ? 0 : r;
}

/*
 * The records may lack an ID that the file has: if only a place could show which version ran, or if it is the
 * cache's copy with a content ID.
 */
static struct build_id own_id(const struct keeping *keeping, int fd)
{
	struct build_id noted = id_note_read(fd);
	struct elfid found;

	if (keeping->options->leave_records)
		return keeping->file->id;
	if (build_id_is_content_id(&noted))
		return noted;
	if (keeping->file->id.size == 0 && elfid_read(fd, &found) >= 0 && found.status == ELFID_FOUND)
		return found.id;
	return keeping->file->id;
}

static int put_binary(struct keeping *keeping, int fd)
{
	const struct needed_file *file = keeping->file;
	struct build_id *id = &keeping->key.id;
	int r;

	*id = own_id(keeping, fd);
	r = perf_can_read(id) ? put(keeping, CACHE_ELF, fd) : -EEXIST;
	if (r >= 0)
		return build_id_compare(id, &file->id) == 0 ? 0 : give_id(keeping);
	if (r != -EEXIST || file->kind != MMAP_FILE || keeping->options->leave_records)
		return r;

	r = make_content_id(fd, id);
	if (r < 0)
		return r;
	r = put(keeping, CACHE_ELF, fd);
	/* Under an ID that another program holds, the samples would get its names. Then none are better. */
	return r < 0 && !perf_can_read(&file->id) ? r : give_id(keeping) ?: r;
}

/* Whether several programs had the ID and the path at once. perf would name all from one. */
static bool is_contested(const struct keeping *keeping)
{
	const struct captured_file *captured =
		captured_find_file(keeping->analysis->captured, keeping->file->mappings[0]);

	return captured && captured->contested;
}

/* Gives the records an ID that no file has. */
static void disown_id(struct keeping *keeping)
{
	struct content_hash of_nothing = {};

	if (keeping->options->leave_records)
		return;
	memcpy(of_nothing.bytes, keeping->file->id.bytes, keeping->file->id.size);
	keeping->key.id = content_id_make(&of_nothing);
	(void)note_result(keeping, give_id(keeping));
}

static bool keep_binary(struct keeping *keeping)
{
	_cleanup_close_ int fd = open_artifact(keeping, ARTIFACT_BINARY);

	if ((fd == -ENOTUNIQ && is_contested(keeping)) || (fd == -ENOENT && is_all_zeros(&keeping->file->id)))
		disown_id(keeping);
	if (fd < 0 || !note_result(keeping, put_binary(keeping, fd)) ||
	    !note_result(keeping, put_names(keeping)))
		return false;
	(void)note_result(keeping, put_shared_debug_file(keeping));
	return true;
}

/* That of a 32-bit program goes under an alias, by which perf takes it for a file like any other. */
static bool keep_vdso(struct keeping *keeping)
{
	_cleanup_close_ int fd = open_artifact(keeping, ARTIFACT_BINARY);
	const struct needed_file *file = keeping->file;

	if (fd < 0 || (file->low_vdso && keeping->options->leave_records))
		return false;
	if (file->id.size == 0)
		keeping->key.id = id_note_read(fd);
	if (!perf_can_read(&keeping->key.id) || !note_result(keeping, put(keeping, CACHE_VDSO, fd)))
		return false;
	if (!file->low_vdso) {
		keeping->analysis->kept.vdso = true;
		return true;
	}
	return note_result(keeping, put(keeping, CACHE_ELF, fd)) &&
	       (file->id.size > 0 || note_result(keeping, give_id(keeping)));
}

static bool keep_kallsyms(struct keeping *keeping)
{
	struct analysis *analysis = keeping->analysis;
	_cleanup_close_ int fd = -1;
	struct found found;

	if (places_open(analysis->places, keeping->file, ARTIFACT_KALLSYMS, &found) < 0)
		return false;
	fd = found.fd;
	if (found.place == PLACE_HOST) {
		fd = kallsyms_snapshot(found.fd);
		close(found.fd);
	}
	keeping->key.boot = found.other_boot ? ID128_NULL : places_boot(analysis->places);
	analysis->kept.kallsyms = note_result(keeping, fd < 0 ? fd : put(keeping, CACHE_KALLSYMS, fd));
	return analysis->kept.kallsyms;
}

static bool keep_jit_source(const struct keeping *keeping, enum artifact artifact, enum jit_format format)
{
	_cleanup_close_ int fd = open_artifact(keeping, artifact);
	int r = fd < 0 ? -ENOENT
	               : captured_keep_jit(keeping->analysis->captured, keeping->file->mappings[0], format,
	                                   NULL, fd);

	/* Nor has a recording without times anything to file a copy under. */
	return r != -ENOENT && note_result(keeping, r);
}

void keep_file(struct analysis *analysis, const struct keep_options *options, struct needed_file *file)
{
	struct keeping keeping = {
		.analysis = analysis,
		.options = options,
		.file = file,
		.key = {.id = file->id, .path = file->path},
	};

	assert(options->target);
	if (file->kind == MMAP_FILE || file->kind == MMAP_MODULE) {
		file->kept = keep_binary(&keeping);
	} else if (file->kind == MMAP_VDSO) {
		file->kept = keep_vdso(&keeping);
	} else if (file->kind == MMAP_KERNEL) {
		file->kept = keep_kallsyms(&keeping);
	} else if (file->kind == MMAP_ANONYMOUS && !options->stands_alone) {
		keeping.key.path = "the names of a JIT";
		file->kept = keep_jit_source(&keeping, ARTIFACT_JITDUMP, JIT_FORMAT_DUMP);
		file->kept |= keep_jit_source(&keeping, ARTIFACT_JIT_MAP, JIT_FORMAT_MAP);
	}
}
