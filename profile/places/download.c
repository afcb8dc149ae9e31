/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/download.h"

#include <elfutils/debuginfod.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/on-demand.h"
#include "profile/cache/id-note.h"
#include "profile/cache/paths.h"

#define FUNCTIONS(X) \
	X(debuginfod_begin) \
	X(debuginfod_end) \
	X(debuginfod_find_debuginfo) \
	X(debuginfod_find_executable)

struct downloader {
	struct {
		FUNCTIONS(ON_DEMAND_MEMBER)
	} library;
	debuginfod_client *client;
	int64_t began_ns;
	bool warned;
};

int downloader_new(struct downloader **ret)
{
	static const char *const names[] = {FUNCTIONS(ON_DEMAND_NAME) NULL};
	_cleanup_free_ struct downloader *downloader = calloc(1, sizeof(*downloader));
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	int r;

	if (!downloader)
		return log_oom();
	if (!urls || !urls[strspn(urls, " ")])
		return log_error_errno(EINVAL,
		                       "--debuginfod needs the servers' addresses in $DEBUGINFOD_URLS");
	r = on_demand_load("libdebuginfod.so.1", names, &downloader->library);
	if (r < 0)
		return r;
	downloader->client = downloader->library.debuginfod_begin();
	if (!downloader->client)
		return log_oom();
	downloader->began_ns = now_ns(CLOCK_REALTIME_COARSE);
	*ret = TAKE_PTR(downloader);
	return 0;
}

void downloader_free(struct downloader *downloader)
{
	if (downloader)
		downloader->library.debuginfod_end(downloader->client);
	free(downloader);
}

/*
 * libdebuginfod notes a miss as an empty file in its cache, and then asks no server for ten minutes. A user
 * who has just mended the server wants it asked. It has no call for that. A miss of this run stays.
 */
static void forget_miss(const struct downloader *downloader, const char *hex, const char *type)
{
	static const char *const caches[][2] = {
		{DEBUGINFOD_CACHE_PATH_ENV_VAR, ""},
		{"HOME", "/.debuginfod_client_cache"},
		{"XDG_CACHE_HOME", "/debuginfod_client"},
		{"HOME", "/.cache/debuginfod_client"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
		const char *base = getenv(caches[i][0]);
		char path[PATH_MAX];
		struct stat status;

		if (base && format_path(path, "%s%s/%s/%s", base, caches[i][1], hex, type) == 0 &&
		    lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
		    timespec_ns(&status.st_mtim) < downloader->began_ns)
			(void)unlink(path);
	}
}

int download(struct downloader *downloader, const struct build_id *id, enum cache_role role)
{
	__typeof__(debuginfod_find_executable) *find =
		role == CACHE_DEBUG ? downloader->library.debuginfod_find_debuginfo
				    : downloader->library.debuginfod_find_executable;
	_cleanup_close_ int fd = -1;
	char hex[BUILD_ID_HEX_SIZE];

	forget_miss(downloader, build_id_format(id, hex), role == CACHE_DEBUG ? "debuginfo" : "executable");
	fd = find(downloader->client, id->bytes, id->size, NULL);
	if (fd >= 0 && id_note_matches(fd, id))
		return TAKE_FD(fd);
	if (fd >= 0)
		log_warning("What debuginfod sent for %s has another build ID, and is not used", hex);
	else if (fd != -ENOENT && !TAKE_VALUE(downloader->warned, true))
		log_warning_errno(fd, "Cannot fetch %s from debuginfod: %m", hex);
	return -ENOENT;
}
