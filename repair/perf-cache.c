/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * `perf buildid-cache` makes hard links. Those move the file's ctime, which bars later repairs, and lose
 * the content when the file is overwritten. So we make copies, in perf's layout:
 * CACHE/PATH/ID/elf, and a symbolic link to its directory at CACHE/.build-id/I/D.
 */
#include "repair/perf-cache.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>

#include "lib/fileid/rule.h"
#include "lib/log.h"
#include "lib/staging.h"
#include "lib/text.h"

#define CONFIG_KEY "buildid.dir"

#define format_path(path, ...) \
	(snprintf(path, sizeof(path), __VA_ARGS__) < (int)sizeof(path) ? 0 : -ENAMETOOLONG)

/* perf merges several files of settings, so it has to be asked. Leaves `answer` alone if there is none. */
static void ask_perf_config(char *answer, size_t size)
{
	char *argv[] = {"perf", "config", CONFIG_KEY, NULL};
	_cleanup_close_ int output = spool_open();
	posix_spawn_file_actions_t actions;
	pid_t pid;

	if (output < 0)
		return;
	posix_spawn_file_actions_init(&actions);
	if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
	    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
	    posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ) == 0 && waitpid(pid, NULL, 0) == pid &&
	    pread(output, answer, size - 1, 0) > 0)
		answer[strcspn(answer, "\n")] = '\0';
	posix_spawn_file_actions_destroy(&actions);
}

static char *find_cache(void)
{
	const char *home = getenv("HOME");
	char answer[PATH_MAX] = {}, *cache;

	ask_perf_config(answer, sizeof(answer));
	if (strncmp(answer, CONFIG_KEY "=", strlen(CONFIG_KEY "=")) == 0)
		return strdup(answer + strlen(CONFIG_KEY "="));
	return asprintf(&cache, "%s%s.debug", home ?: "", home ? "/" : "") < 0 ? NULL : cache;
}

static int make_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		int r;

		*slash = '\0';
		r = mkdir(path, 0755) < 0 && errno != EEXIST ? -errno : 0;
		*slash = '/';
		if (r < 0)
			return r;
	}
	return 0;
}

static bool has_id(struct open_file *file, const char *path, const struct build_id *wanted)
{
	struct build_id id;

	return !open_file_at(file, path) && !open_file_read_id(file, &id) &&
	       build_id_compare(&id, wanted) == 0;
}

static int copy_file(const struct open_file *file, char *target)
{
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	struct build_id id;
	int r = make_parents(target);

	if (r >= 0)
		r = staging_open(&staging, target, false);
	if (r >= 0)
		r = copy_content(file->fd, staging.fd);
	if (r >= 0)
		r = copy_permissions(file->fd, staging.fd, false);
	if (r < 0)
		return r;
	return open_file_read_id(file, &id) ? -ESTALE : staging_commit(&staging, false);
}

/* Returns 1 if the cache has the file afterwards. */
static int add_file(const char *cache, const struct mapping *mapping)
{
	_cleanup_file_ struct open_file file = {.fd = -1}, cached = {.fd = -1};
	char hex[BUILD_ID_HEX_SIZE], link[PATH_MAX], copy[PATH_MAX], back[PATH_MAX];
	_cleanup_free_ char *real = NULL;
	int r;

	hex_encode(mapping->id.bytes, mapping->id.size, hex);
	if (format_path(link, "%s/.build-id/%.2s/%s", cache, hex, hex + 2) < 0 ||
	    format_path(copy, "%s/elf", link) < 0)
		return -ENAMETOOLONG;
	if (has_id(&cached, copy, &mapping->id))
		return 1;
	/* An ID of one byte leaves the link without a name. */
	if (mapping->id.size < 2 || !has_id(&file, mapping->path, &mapping->id))
		return 0;

	real = realpath(mapping->path, NULL);
	if (!real)
		return 0;
	if (format_path(copy, "%s%s/%s/elf", cache, real, hex) < 0 ||
	    format_path(back, "../..%s/%s", real, hex) < 0)
		return -ENAMETOOLONG;
	r = copy_file(&file, copy);
	if (r >= 0)
		r = make_parents(link);
	if (r < 0)
		return r == -ESTALE ? 0 : r;
	(void)unlink(link);
	return symlink(back, link) < 0 && errno != EEXIST ? -errno : 1;
}

static bool is_wanted(const struct scan *scan, const struct mapping *mapping)
{
	return mapping->kind == MMAP_FILE && !mapping->guest && mapping->id.size > 0 &&
	       (mapping->hits.needed || !scan->samples_exact);
}

int cache_add_sampled(const struct scan *scan)
{
	_cleanup_free_ char *cache = find_cache();
	const struct mapping *last = NULL;
	int count = 0;

	if (!cache)
		return log_oom();
	/* That is how perf's settings turn the cache off. */
	if (streq(cache, "/dev/null"))
		return 0;

	for (size_t i = 0; i < scan->n_mappings; i++) {
		const struct mapping *mapping = scan->mappings[i];
		int r;

		if (!is_wanted(scan, scan->mappings[i]) || (last && streq(last->path, mapping->path) &&
		                                            build_id_compare(&last->id, &mapping->id) == 0))
			continue;
		last = mapping;
		r = add_file(cache, mapping);
		if (r < 0)
			return log_error_errno(r, "Cannot add %s to the build ID cache in %s: %m",
			                       mapping->path, cache);
		count += r;
	}
	return count;
}
