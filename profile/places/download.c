/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/download.h"

#include <elfutils/debuginfod.h>

#include "lib/log.h"
#include "lib/on-demand.h"
#include "profile/cache/binary.h"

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
	*ret = TAKE_PTR(downloader);
	return 0;
}

void downloader_free(struct downloader *downloader)
{
	if (downloader)
		downloader->library.debuginfod_end(downloader->client);
	free(downloader);
}

int download(struct downloader *downloader, const struct build_id *id, enum cache_role role)
{
	__typeof__(debuginfod_find_executable) *find =
		role == CACHE_DEBUG ? downloader->library.debuginfod_find_debuginfo
				    : downloader->library.debuginfod_find_executable;
	int fd = binary_require_id(find(downloader->client, id->bytes, id->size, NULL), id);
	char hex[BUILD_ID_HEX_SIZE];

	hex_encode(id->bytes, id->size, hex);
	if (fd == -ESTALE)
		log_warning("What debuginfod sent for %s has another build ID, and is not used", hex);
	else if (fd < 0 && fd != -ENOENT && !TAKE_VALUE(downloader->warned, true))
		log_warning_errno(fd, "Cannot fetch %s from debuginfod: %m", hex);
	return fd;
}
