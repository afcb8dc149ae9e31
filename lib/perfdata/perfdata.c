/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/perfdata/perfdata.h"

#include <inttypes.h>
#include <stdarg.h>

struct perfdata *perfdata_new(void)
{
	return calloc(1, sizeof(struct perfdata));
}

void perfdata_free(struct perfdata *perfdata)
{
	if (!perfdata)
		return;
	for (size_t i = 0; i < perfdata->n_parts; i++) {
		close(perfdata->parts[i].fd);
		free(perfdata->parts[i].name);
	}
	for (size_t i = 0; i < perfdata->n_table; i++)
		free(perfdata->table[i].path);
	events_done(&perfdata->events);
	stats_done(&perfdata->stats);
	free(perfdata->parts);
	free(perfdata->table);
	free(perfdata->hostname);
	free(perfdata->release);
	free(perfdata->arch);
	free(perfdata->cmdline);
	free(perfdata);
}

uint64_t perfdata_size(const struct perfdata *perfdata)
{
	uint64_t size = 0;

	for (size_t i = 0; i < perfdata->n_parts; i++)
		size += perfdata->parts[i].size;
	return size;
}

int perfdata_fail(struct perfdata *perfdata, const struct part *part, uint64_t offset, const char *format,
                  ...)
{
	va_list arguments;
	char cause[200];

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	snprintf(perfdata->error, sizeof(perfdata->error), "offset %" PRIu64 "%s%s: %s", offset,
	         part->name ? " of " : "", part->name ?: "", cause);
	return -EBADMSG;
}

int perfdata_read(struct perfdata *perfdata, const struct part *part, uint64_t offset, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = pread(part->fd, (uint8_t *)to + done, size - done, (off_t)(offset + done));

		if (n <= 0) {
			perfdata_fail(perfdata, part, offset + done, "%s",
			              n < 0 ? strerror(errno) : "the file has shrunk while being read");
			return -EIO;
		}
		done += (size_t)n;
	}
	return 0;
}

int perfdata_check_section(struct perfdata *perfdata, struct section section, const char *what)
{
	uint64_t size = perfdata->parts->size;

	if (section.offset <= size && section.size <= size - section.offset)
		return 0;
	return perfdata_fail(perfdata, perfdata->parts, section.offset,
	                     "truncated or corrupt: %s takes %" PRIu64
	                     " bytes, but the file ends at %" PRIu64,
	                     what, section.size, size);
}

int perfdata_load(struct perfdata *perfdata, struct section section, const char *what, uint8_t **ret)
{
	_cleanup_free_ uint8_t *bytes = NULL;
	int r;

	r = perfdata_check_section(perfdata, section, what);
	if (r < 0)
		return r;
	if (section.size > PERFDATA_MAX_SECTION) {
		perfdata_fail(perfdata, perfdata->parts, section.offset,
		              "%s is larger than the limit of %d MiB", what, PERFDATA_MAX_SECTION >> 20);
		return -EBADMSG;
	}
	bytes = malloc(section.size + 1);
	if (!bytes)
		return -ENOMEM;
	r = perfdata_read(perfdata, perfdata->parts, section.offset, bytes, section.size);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(bytes);
	return 0;
}

int perfdata_add_event(struct perfdata *perfdata, uint64_t offset, const uint8_t *attr, size_t attr_size,
                       const uint8_t *ids, size_t n_ids)
{
	int r = events_add(&perfdata->events, perfdata->order, attr, attr_size, ids, n_ids);

	if (r == -E2BIG)
		return perfdata_fail(perfdata, perfdata->parts, offset, "too many events or event IDs");
	return r;
}
