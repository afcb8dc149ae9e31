/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/bundle/bundle.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/log.h"
#include "lib/nameless.h"
#include "profile/bundle/unpack.h"
#include "profile/cache/cache.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"

#define MAX_MANIFEST_BYTES (4 << 20)

int bundle_scratch_open(struct staging *scratch, char (*ret)[PATH_MAX])
{
	const char *directory = temporary_directory();
	int r;

	r = format_path(*ret, "%s/bundle", directory);
	if (r >= 0)
		r = staging_open(scratch, *ret, true);
	if (r >= 0)
		r = format_path(*ret, "%s/%s", directory, scratch->temporary);
	return r < 0 ? log_error_errno(r, "Cannot create a temporary directory in %s: %m", directory) : 0;
}

/* Returns S_IFREG, S_IFLNK and so on, or 0 if nothing has the name. */
static mode_t type_of(int directory, const char *name)
{
	struct stat status;

	return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : status.st_mode & S_IFMT;
}

/* Returns 1, 0 if there is none of ours, or an error that it has logged. */
static int read_manifest(const struct bundle *bundle, int directory, struct manifest *ret)
{
	_cleanup_close_ int fd = cache_open_file(directory, BUNDLE_MANIFEST);
	_cleanup_json_ json_object *object = NULL;
	struct stat status;
	int r;

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= MAX_MANIFEST_BYTES)
		object = json_object_from_fd(fd);
	r = object ? manifest_from_json(object, ret) : -ENOMSG;
	if (r == -EPROTONOSUPPORT)
		return log_error_errno(r, "%s is a bundle of a later version, and needs a newer buildidctl",
		                       bundle->name);
	if (r == -EBADMSG)
		return log_error_errno(r, "The manifest of %s is malformed", bundle->name);
	return r >= 0;
}

/* A recording is a file, or a directory of files. A link could lead anywhere. */
static bool is_plain_recording(int directory, const char *name)
{
	_cleanup_(closedirp) DIR *parts = list_directory(directory, name);

	for (const char *part; (part = next_in_directory(parts));)
		if (type_of(dirfd(parts), part) != S_IFREG && type_of(dirfd(parts), part) != S_IFDIR)
			return false;
	return parts || type_of(directory, name) == S_IFREG;
}

static int add_recording(struct bundle *bundle, int directory, const char *name)
{
	if (!is_plain_recording(directory, name))
		return log_error_errno(EBADMSG, "%s is no whole bundle: %s is missing, or is a link",
		                       bundle->name, name);
	if (asprintf(&bundle->paths[bundle->n_paths], "%s/%s", bundle->directory, name) < 0)
		return log_oom();
	bundle->n_paths++;
	return 0;
}

static int open_unpacked(struct bundle *bundle, int directory, const char *path)
{
	_cleanup_(manifest_done) struct manifest manifest = {};
	int r;

	r = read_manifest(bundle, directory, &manifest);
	if (r < 0)
		return r;
	if (r == 0 && type_of(directory, BUNDLE_MANIFEST))
		return log_error_errno(EBADMSG, "The manifest of %s is malformed", bundle->name);
	if (r == 0 && manifest_add(&manifest, BUNDLE_RECORDING) < 0)
		return log_oom();

	bundle->directory = strdup(path);
	bundle->paths = calloc(manifest.n_recordings, sizeof(*bundle->paths));
	if (!bundle->directory || !bundle->paths)
		return log_oom();
	for (size_t i = 0; i < manifest.n_recordings && r >= 0; i++)
		r = add_recording(bundle, directory, manifest.recordings[i].name);
	return r;
}

static bool is_top_of_bundle(int directory)
{
	return type_of(directory, BUNDLE_MANIFEST) || type_of(directory, BUNDLE_RECORDING);
}

/* Returns 1, or 0 if it is no tar file. Whoever packs an unpacked bundle again puts a directory around it. */
static int open_packed(struct bundle *bundle, int fd)
{
	char scratch[PATH_MAX], path[PATH_MAX];
	_cleanup_(closedirp) DIR *top = NULL, *inner = NULL;
	const char *only;
	int r;

	r = bundle_scratch_open(&bundle->scratch, &scratch);
	if (r >= 0)
		r = tar_unpack(fd, bundle->name, bundle->scratch.fd);
	if (r <= 0)
		return r;

	top = is_top_of_bundle(bundle->scratch.fd) ? NULL : list_directory(bundle->scratch.fd, ".");
	only = next_in_directory(top) ?: ".";
	inner = list_directory(bundle->scratch.fd, only);
	if (!inner || !is_top_of_bundle(dirfd(inner)) || format_path(path, "%s/%s", scratch, only) < 0)
		return log_error_errno(EBADMSG, "%s is a tar file, but no bundle: it has no recording",
		                       bundle->name);
	r = open_unpacked(bundle, dirfd(inner), path);
	return r < 0 ? r : 1;
}

/* Without a manifest it looks like a home directory, but for the other hidden files that those have. */
static bool is_bundle_without_manifest(int directory, const char *cache)
{
	_cleanup_(closedirp) DIR *list = list_directory(directory, ".");
	struct stat ours, theirs;

	if (type_of(directory, BUNDLE_CACHE "/.build-id") != S_IFDIR ||
	    type_of(directory, BUNDLE_CACHE "/" CACHE_CONTENTS))
		return false;
	if (!cache || (stat(cache, &ours) == 0 && fstatat(directory, BUNDLE_CACHE, &theirs, 0) == 0 &&
	               ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
		return false;
	for (const char *name; (name = next_in_directory(list));)
		if (name[0] == '.' && !streq(name, BUNDLE_CACHE))
			return false;
	return list;
}

static int open_recording(struct bundle *bundle, const char *cache)
{
	_cleanup_free_ char *for_parent = strdup(bundle->name), *for_name = strdup(bundle->name);
	_cleanup_(manifest_done) struct manifest manifest = {};
	_cleanup_close_ int directory = -1;
	const char *parent, *name;
	bool in_bundle = false;
	int r;

	bundle->paths = calloc(1, sizeof(*bundle->paths));
	if (!for_parent || !for_name || !bundle->paths)
		return log_oom();
	parent = dirname(for_parent);
	name = basename(for_name);
	directory = streq(bundle->name, "-") ? -1 : open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	r = directory < 0 ? 0 : read_manifest(bundle, directory, &manifest);
	if (r < 0)
		return r;
	for (size_t i = 0; i < manifest.n_recordings; i++)
		in_bundle |= streq(manifest.recordings[i].name, name);
	if (r == 0 && directory >= 0 && streq(name, BUNDLE_RECORDING))
		in_bundle = is_bundle_without_manifest(directory, cache);

	if (in_bundle) {
		bundle->directory = strdup(parent);
		return bundle->directory ? add_recording(bundle, directory, name) : log_oom();
	}
	bundle->paths[bundle->n_paths++] = strdup(bundle->name);
	return bundle->paths[0] ? 0 : log_oom();
}

/* A pipe that has no name, as the shell makes for <(...), can be opened again without loss. A FIFO cannot. */
static int open_for_a_look(const char *name)
{
	struct statfs filesystem;

	if (streq(name, "-"))
		return dup(STDIN_FILENO);
	if (statfs(name, &filesystem) == 0 && filesystem.f_type == PIPEFS_MAGIC)
		return open(name, O_RDONLY | O_CLOEXEC);
	return file_open_regular(name);
}

int bundle_open(struct bundle *bundle, const char *name, const char *cache)
{
	_cleanup_close_ int fd = open_for_a_look(name);
	_cleanup_close_ int directory = streq(name, "-") ? -1 : open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int r;

	bundle->name = name;
	/* A recording that is a directory has its header in `data`. */
	if (directory >= 0 && is_top_of_bundle(directory) && type_of(directory, "data") != S_IFREG &&
	    (type_of(directory, BUNDLE_MANIFEST) || type_of(directory, BUNDLE_CACHE)))
		return open_unpacked(bundle, directory, name);
	if (fd >= 0 && tar_may_be(fd)) {
		r = open_packed(bundle, fd);
		if (r != 0)
			return MIN(r, 0);
		if (lseek(fd, 0, SEEK_SET) < 0)
			return log_error_errno(EBADMSG, "%s is compressed, and is no bundle", name);
	}
	return open_recording(bundle, cache);
}

void bundle_close(struct bundle *bundle)
{
	for (size_t i = 0; i < bundle->n_paths; i++)
		free(bundle->paths[i]);
	free(bundle->paths);
	free(bundle->directory);
	staging_close(&bundle->scratch);
}

/* Returns how many names it has taken. Only recordings that are in no bundle can continue each other. */
static ssize_t visit_first(char *const *names, size_t n_names, const char *cache, series_handler handler,
                           void *userdata)
{
	_cleanup_bundle_ struct bundle input = BUNDLE_INIT;
	ssize_t taken = bundle_open(&input, names[0], cache);

	if (taken >= 0 && !input.directory)
		return handler(&input, names, n_names, userdata);
	for (size_t i = 0; taken >= 0 && i < input.n_paths; i += (size_t)taken)
		taken = handler(&input, input.paths + i, input.n_paths - i, userdata);
	return taken < 0 ? taken : 1;
}

int bundles_visit(char *const *names, size_t n_names, const char *cache, series_handler handler,
                  void *userdata)
{
	ssize_t taken = 0;

	for (size_t i = 0; taken >= 0 && i < n_names; i += (size_t)taken)
		taken = visit_first(names + i, n_names - i, cache, handler, userdata);
	return (int)MIN(taken, 0);
}
