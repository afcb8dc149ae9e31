/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/download.h"

#include <elfutils/debuginfod.h>

#include "lib/log.h"
#include "lib/on-demand.h"
#include "profile/bundle/bundle.h"
#include "profile/cache/id-note.h"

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
	struct staging scratch;
	bool warned;
};

int downloader_new(struct downloader **ret)
{
	static const char *const names[] = {FUNCTIONS(ON_DEMAND_NAME) NULL};
	_cleanup_(downloader_freep) struct downloader *downloader = malloc(sizeof(*downloader));
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	char path[PATH_MAX];
	int r;

	if (!downloader)
		return log_oom();
	*downloader = (struct downloader){.scratch = STAGING_INIT};
	if (!urls || !urls[strspn(urls, " ")])
		return log_error_errno(EINVAL,
		                       "--debuginfod needs the servers' addresses in $DEBUGINFOD_URLS");
	r = on_demand_load("libdebuginfod.so.1", names, &downloader->library)
	            ?: bundle_scratch_open(&downloader->scratch, &path);
	if (r < 0)
		return r;
	/*
	 * What we fetch goes into perf's cache or a bundle. The library's own cache would hold it a second
	 * time, and remember a miss for ten minutes. Made by root in another user's home, it would also shut
	 * that user out.
	 */
	if (setenv(DEBUGINFOD_CACHE_PATH_ENV_VAR, path, 1) < 0)
		return log_oom();
	downloader->client = downloader->library.debuginfod_begin();
	if (!downloader->client)
		return log_oom();
	*ret = TAKE_PTR(downloader);
	return 0;
}

void downloader_free(struct downloader *downloader)
{
	if (!downloader)
		return;
	if (downloader->client)
		downloader->library.debuginfod_end(downloader->client);
	staging_close(&downloader->scratch);
	free(downloader);
}

int download(struct downloader *downloader, const struct build_id *id, enum cache_role role)
{
	__typeof__(debuginfod_find_executable) *find =
		role == CACHE_DEBUG ? downloader->library.debuginfod_find_debuginfo
				    : downloader->library.debuginfod_find_executable;
	_cleanup_close_ int fd = -1;
	char hex[BUILD_ID_HEX_SIZE];

	build_id_format(id, hex);
	fd = find(downloader->client, id->bytes, id->size, NULL);
	if (fd >= 0 && id_note_matches(fd, id))
		return TAKE_FD(fd);
	if (fd >= 0)
		log_warning("What debuginfod sent for %s has another build ID, and is not used", hex);
	else if (fd != -ENOENT && !TAKE_VALUE(downloader->warned, true))
		log_warning_errno(fd, "Cannot fetch %s from debuginfod: %m", hex);
	return -ENOENT;
}
