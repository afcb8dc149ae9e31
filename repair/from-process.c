/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads IDs through the processes that ran before the recording began and still do. */
#include <inttypes.h>

#include "lib/clock.h"
#include "lib/fileid/proc.h"
#include "lib/fileid/rule.h"
#include "lib/macro.h"
#include "repair/origins.h"

#define PF_RANDOMIZE 0x00400000 /* from the kernel's sched.h */

static int read_process(const struct mapping *mapping, struct evidence *ret)
{
	_cleanup_fclose_ FILE *file = NULL;
	char text[1024], *fields;
	unsigned int flags;
	int64_t ticks;

	snprintf(text, sizeof(text), "/proc/%" PRIu32 "/stat", mapping->pid);
	file = fopen(text, "re");
	if (!file)
		return -errno;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	/* The name before it may hold anything. */
	fields = strrchr(text, ')');
	if (!fields ||
	    sscanf(fields,
	           ") %*s %*s %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNd64,
	           &flags, &ticks) != 2)
		return -EIO;

	ret->process_start_ns = now_ns(CLOCK_REALTIME) - now_ns(CLOCK_BOOTTIME) +
	                        ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	ret->random_address = (flags & PF_RANDOMIZE) && mapping->start > UINT32_MAX;
	return 0;
}

static int open_mapped_file(const struct mapping *mapping)
{
	_cleanup_close_ int path_fd = -1;
	struct proc_mapping now;
	int r = proc_find_address(mapping->pid, mapping->start, &now);

	if (r < 0)
		return r;
	if (!file_id_same_inode(&now.file, &mapping->file))
		return -ESTALE;
	path_fd = proc_open_mapping(mapping->pid, now.start, now.end);
	/* Without privileges, only the program itself can be had. */
	if (path_fd == -EPERM)
		path_fd = proc_open_executable(mapping->pid);
	return path_fd < 0 ? path_fd : file_reopen_regular(path_fd);
}

static enum reason read_through_process(const struct mapping *mapping, const struct start *start,
                                        struct build_id *ret)
{
	struct evidence mapped = {.version.id = mapping->file, .start_ns = start->ns};
	_cleanup_file_ struct open_file file = {.fd = -1};
	enum reason reason;

	if (start->other_host)
		return REASON_OTHER_HOST;
	file.fd = open_mapped_file(mapping);
	if (file.fd == -ENOENT || file.fd == -ESRCH || file.fd == -ESTALE)
		return REASON_FILE_GONE;
	if (file.fd < 0 || file_identify(file.fd, &file.state) < 0 || read_process(mapping, &mapped) < 0)
		return REASON_UNREADABLE;

	reason = rule_judge(&mapped, &file.state,
	                    proc_executes(mapping->pid, file.fd) ? ROUTE_EXECUTABLE : ROUTE_MAPPING);
	if (reason)
		return reason;
	return open_file_read_id(&file, ret);
}

int from_process(struct id_query *query)
{
	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		struct build_id id = {};

		mapping->reason = read_through_process(mapping, query->start, &id);
		if (!mapping->reason)
			mapping_set_id(mapping, ORIGIN_MAP_FILES, &id);
	}
	return 0;
}
