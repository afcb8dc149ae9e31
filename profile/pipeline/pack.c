/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The bundle is laid out in a temporary directory and then packed. Its files are kept there just as `fix
 * --cache` keeps them in perf's cache, so the two cannot disagree, and what several recordings share is there
 * once.
 */
#include "profile/pipeline/pack.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>

#include "lib/fileid/twins.h"
#include "lib/log.h"
#include "profile/bundle/tar.h"
#include "profile/bundle/unpack.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"
#include "profile/pipeline/keep.h"
#include "profile/pipeline/older-perf.h"
#include "profile/pipeline/scrub.h"
#include "profile/recording/series.h"

#define MAPS_DIRECTORY "tmp"
#define MAP_NAME_SIZE 64
#define MAX_MAPS_OF_PID 64 /* that are taken over from a bundle. Each is compared with those before it. */
#define KALLSYMS_NAME "kallsyms"

struct packing {
	const struct pack_options *options;
	struct output output;
	struct staging scratch;
	char directory[PATH_MAX]; /* of the scratch */
	struct cache *cache;
	struct manifest manifest;
	struct bundle_contents contents;
};

static void packing_done(struct packing *packing)
{
	manifest_done(&packing->manifest);
	cache_free(packing->cache);
	staging_close(&packing->scratch);
	output_done(&packing->output);
}

static int log_scratch_error(const struct packing *packing, const char *name, int error)
{
	return log_error_errno(error, "Cannot write %s/%s: %m", packing->directory, name);
}

static int open_scratch(struct packing *packing)
{
	char path[PATH_MAX];
	int r;

	r = bundle_scratch_open(&packing->scratch, &packing->directory);
	if (r < 0)
		return r;
	r = format_path(path, "%s/" BUNDLE_CACHE, packing->directory);
	if (r >= 0)
		r = cache_new(path, CACHE_CHECK_CHANGED, &packing->cache);
	return r < 0 ? log_scratch_error(packing, BUNDLE_CACHE, r) : 0;
}

static bool is_reserved(const char *name)
{
	return streq(name, BUNDLE_MANIFEST) || streq(name, MAPS_DIRECTORY) ||
	       strncmp(name, KALLSYMS_NAME, strlen(KALLSYMS_NAME)) == 0;
}

/* One recording has perf's default name. Several keep their own, with a number in front on a clash. */
static int add_to_manifest(struct manifest *manifest, const char *path, bool alone)
{
	_cleanup_free_ char *copy = strdup(path);
	const char *own = !copy || alone ? BUNDLE_RECORDING : basename(copy);
	int r = is_reserved(own) ? -EEXIST : manifest_add(manifest, own);

	for (size_t number = manifest->n_recordings + 1; r == -EEXIST || r == -EINVAL; number++) {
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), "%zu-%.200s", number, streq(own, "/") ? "" : own);
		r = manifest_add(manifest, name);
	}
	if (r == -E2BIG)
		return log_error_errno(r, "A bundle holds at most %d recordings", BUNDLE_MAX_RECORDINGS);
	return r < 0 ? log_oom() : 0;
}

/* Where a pid stood for several JITs, the later maps get a number. */
static const char *map_name(uint32_t pid, size_t number, char name[static MAP_NAME_SIZE])
{
	snprintf(name, MAP_NAME_SIZE, number > 1 ? "perf-%" PRIu32 ".map.%zu" : "perf-%" PRIu32 ".map", pid,
	         number);
	return name;
}

/* Returns 0 or a negative errno. The maps are only for other tools, so one that is torn does no harm. */
static int add_jit_map(struct packing *packing, uint32_t pid, int from)
{
	_cleanup_close_ int directory = walk_to_directory(packing->scratch.fd, MAPS_DIRECTORY, true), to = -1;
	char name[MAP_NAME_SIZE];
	int r;

	if (directory < 0)
		return directory;
	for (size_t number = 1; (to = openat(directory, map_name(pid, number, name),
	                                     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0;
	     number++) {
		_cleanup_close_ int earlier = errno == EEXIST ? cache_open_file(directory, name) : -errno;

		if (earlier < 0 || file_begins_with(earlier, from))
			return MIN(earlier, 0);
	}
	packing->contents.jit_maps++;
	r = file_copy(from, to, &(struct file_copy_options){.may_grow = true}, NULL);
	return r == -ESTALE ? 0 : r;
}

/* No place answers with these, since nothing says which process of that pid wrote which. */
static int add_maps_of_bundle(struct packing *packing, const char *bundle, uint32_t pid)
{
	_cleanup_close_ int top = open(bundle, O_PATH | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(closedirp) DIR *maps = list_directory(top, MAPS_DIRECTORY);
	char name[MAP_NAME_SIZE];
	int r = 0;

	for (size_t number = 1; maps && r >= 0 && number <= MAX_MAPS_OF_PID; number++) {
		_cleanup_close_ int fd = cache_open_file(dirfd(maps), map_name(pid, number, name));

		if (fd < 0)
			break;
		r = add_jit_map(packing, pid, fd);
	}
	return r;
}

static int add_jit_maps(struct packing *packing, struct analysis *analysis)
{
	int r = 0;

	for (size_t i = 0; i < analysis->inventory.n_files && r >= 0; i++) {
		struct needed_file *file = &analysis->inventory.files[i];
		struct found found;

		if (places_open(analysis->places, file, ARTIFACT_JIT_MAP, &found) >= 0) {
			r = add_jit_map(packing, file->mappings[0]->pid, found.fd);
			close(found.fd);
		} else if (analysis->bundle && mapping_is_of_jit(file->mappings[0])) {
			r = add_maps_of_bundle(packing, analysis->bundle, file->mappings[0]->pid);
		}
	}
	return r < 0 ? log_scratch_error(packing, MAPS_DIRECTORY, r) : 0;
}

/* With --symfs, perf reads the kernel's symbols only from a file that it is given. Each boot has its own. */
static int link_kallsyms(struct packing *packing, const struct analysis *analysis, const char *name)
{
	char hex[BUILD_ID_HEX_SIZE] = "", entry[PATH_MAX];

	for (size_t i = 0; i < analysis->inventory.n_files; i++)
		if (analysis->inventory.files[i].kind == MMAP_KERNEL && analysis->inventory.files[i].kept)
			build_id_format(&analysis->inventory.files[i].id, hex);
	snprintf(entry, sizeof(entry), BUNDLE_CACHE "/[kernel.kallsyms]/%s/kallsyms", hex);
	if (linkat(packing->scratch.fd, entry, packing->scratch.fd, name, 0) < 0)
		return log_scratch_error(packing, name, errno);
	packing->contents.kallsyms = true;
	return 0;
}

static const char *kallsyms_name(size_t index, char buffer[static 32])
{
	snprintf(buffer, 32, KALLSYMS_NAME "-%zu", index + 1);
	return index == 0 ? KALLSYMS_NAME : buffer;
}

static int write_recording_to_scratch(struct packing *packing, struct analysis *analysis, const char *input,
                                      struct manifest_recording *member)
{
	_cleanup_(scrubber_done) struct scrubber scrubber = {};
	const struct perfdata *perfdata = analysis->recording.perfdata;
	struct older_perf older;
	char path[PATH_MAX];
	int r;

	r = format_path(path, "%s/%s", packing->directory, member->name);
	if (r < 0)
		return log_scratch_error(packing, member->name, r);
	older_perf_init(&older, perfdata);
	member->has_stack_memory = events_copy_stacks(&perfdata->events) && packing->options->keep_stacks;
	if (events_copy_stacks(&perfdata->events) && !packing->options->keep_stacks) {
		r = scrubber_init(&scrubber, &analysis->scan);
		if (r < 0)
			return r;
		older.editor.next = &scrubber.editor;
	}
	r = analysis_write(analysis, &(struct write_options){.input = input,
	                                                     .output = path,
	                                                     .id_table = true,
	                                                     .editors = &older.editor,
	                                                     .for_older_perf = true});
	member->needs_perf = older_perf_needed(&older);
	return r;
}

/* The index of a hardware trace cannot be joined. */
static ssize_t open_series(struct recording *recording, char *const *paths, size_t n_paths)
{
	int r = recording_open(recording, paths[0]);

	if (r < 0)
		return r;
	return recording->perfdata->has_feature[FEATURE_AUXTRACE] ? 1
	                                                          : series_extend(recording, paths, n_paths);
}

/*
 * Takes the first path, and those of the next that continue its recording. A later file of a rotated one
 * cannot stand alone, so they become one. Returns how many paths it has taken.
 */
static ssize_t add_recording(const struct bundle *input, char *const *paths, size_t n_paths, void *userdata)
{
	struct packing *packing = userdata;
	const struct pack_options *options = packing->options;
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	struct packed_recording packed = {.analysis = &analysis, .input = input->name};
	ssize_t taken = open_series(&analysis.recording, paths, n_paths);
	size_t number = packing->manifest.n_recordings;
	char buffer[32];
	int r;

	if (taken < 0)
		return taken;
	r = add_to_manifest(&packing->manifest, paths[0],
	                    number == 0 && (size_t)taken == n_paths &&
	                            (!input->directory || options->n_inputs == 1));
	if (r >= 0)
		r = analysis_run_open(&analysis, input->directory, SCAN_SAMPLES_ALL, options->resolve);
	if (r >= 0)
		r = analysis_take_stock(&analysis,
		                        &(struct places_config){.options = options->resolve,
		                                                .downloader = options->downloader});
	if (r >= 0)
		r = analysis_keep(&analysis,
		                  &(struct keep_options){.target = packing->cache, .stands_alone = true})
		            ?: analysis.kept.error;
	if (r >= 0)
		r = add_jit_maps(packing, &analysis);
	if (r >= 0 && analysis.kept.kallsyms) {
		packed.kallsyms = kallsyms_name(number, buffer);
		r = link_kallsyms(packing, &analysis, packed.kallsyms);
	}
	if (r >= 0)
		r = write_recording_to_scratch(packing, &analysis, paths[0],
		                               &packing->manifest.recordings[number]);
	if (r >= 0)
		r = analysis_measure(&analysis);
	if (r < 0)
		return r;
	packed.member = &packing->manifest.recordings[number];
	return options->packed(&packed, options->userdata) ?: taken;
}

static bool has_entry(int directory, const char *name, struct elf_outline *ret)
{
	_cleanup_close_ int fd = cache_open_file(directory, name);

	return fd >= 0 && elf_outline_read(fd, ret) >= 0;
}

static void count_entries_below(struct bundle_contents *contents, int links, const char *prefix)
{
	_cleanup_(closedirp) DIR *ids = list_directory(links, prefix);

	for (const char *id; (id = next_in_directory(ids));) {
		_cleanup_close_ int directory = walk_to_directory(dirfd(ids), id, false);
		struct elf_outline outline;

		contents->binaries +=
			(has_entry(directory, "elf", &outline) || has_entry(directory, "vdso", &outline)) &&
			!outline.symbol_file;
		contents->debug_files += (has_entry(directory, "debug", &outline) && !outline.symbol_file) ||
		                         has_entry(directory, "debug.real", &outline);
	}
}

static void count_entries(struct packing *packing)
{
	_cleanup_(closedirp) DIR *links = list_directory(packing->scratch.fd, BUNDLE_CACHE "/.build-id");

	for (const char *prefix; (prefix = next_in_directory(links));)
		count_entries_below(&packing->contents, dirfd(links), prefix);
}

static int write_manifest(const struct packing *packing)
{
	_cleanup_json_ json_object *object = manifest_to_json(&packing->manifest);
	_cleanup_close_ int fd =
		openat(packing->scratch.fd, BUNDLE_MANIFEST, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || dprintf(fd, "%s\n", json_format(object)) < 0)
		return log_scratch_error(packing, BUNDLE_MANIFEST, errno);
	return 0;
}

/* The manifest comes first and the recordings last, so a reader can tell if the end is missing. */
static int add_members(const struct packing *packing, struct tar *tar)
{
	const struct manifest *manifest = &packing->manifest;
	const char *top = packing->directory;
	char buffer[32];
	int r;

	r = tar_add_tree(tar, top, BUNDLE_MANIFEST, NULL);
	if (r >= 0)
		r = tar_add_tree(tar, top, BUNDLE_CACHE, BUNDLE_CACHE "/" CACHE_CONTENTS);
	if (r >= 0)
		r = tar_add_tree(tar, top, MAPS_DIRECTORY, NULL);
	for (size_t i = 0; i < manifest->n_recordings && r >= 0; i++)
		r = tar_add_tree(tar, top, kallsyms_name(i, buffer), NULL)
		            ?: tar_add_tree(tar, top, manifest->recordings[i].name, NULL);
	if (r >= 0 && tar->bytes > UNPACK_MAX_BYTES)
		log_warning("%s is too large for 'report' and 'export' to unpack. Give them its directory.",
		            tar->name);
	return r;
}

static int open_output(struct packing *packing)
{
	const struct pack_options *options = packing->options;
	int r;

	r = output_find(&packing->output, output_is_stdout(options->output) ? "-" : options->output);
	if (r < 0)
		return r;
	r = output_spare_inputs(&packing->output, options->inputs, options->n_inputs);
	if (r < 0)
		return r;
	/* It has what its maker could read, the kernel's addresses too, so it stays for the maker alone. */
	return output_open(&packing->output);
}

int pack_bundle(const struct pack_options *options, struct bundle_contents *ret)
{
	_cleanup_(packing_done) struct packing packing = {
		.options = options, .output = OUTPUT_INIT, .scratch = STAGING_INIT};
	_cleanup_(tar_done) struct tar tar = {};
	int r;

	r = open_output(&packing);
	if (r >= 0)
		r = tar_open(&tar, packing.output.name, packing.output.fd);
	if (r >= 0)
		r = open_scratch(&packing);
	if (r >= 0)
		r = bundles_visit((char *const *)options->inputs, options->n_inputs,
		                  cache_directory(options->resolve->cache), add_recording, &packing);
	if (r < 0)
		return r;

	count_entries(&packing);
	*ret = packing.contents;
	return write_manifest(&packing) ?: add_members(&packing, &tar) ?: tar_finish(&tar) ?: output_commit(&packing.output);
}
