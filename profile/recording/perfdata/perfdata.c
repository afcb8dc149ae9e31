/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/perfdata.h"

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
		closep(&perfdata->parts[i].fd);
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

_printf_(5, 0) static void describe(char *to, size_t room, const struct part *part, uint64_t offset,
                                    const char *format, va_list arguments)
{
	char cause[200];

	vsnprintf(cause, sizeof(cause), format, arguments);
	if (part)
		snprintf(to, room, "offset %" PRIu64 "%s%s: %s", offset, part->name ? " of " : "",
		         part->name ?: "", cause);
	else
		snprintf(to, room, "%s", cause);
}

int perfdata_fail(struct perfdata *perfdata, const struct part *part, uint64_t offset, const char *format,
                  ...)
{
	va_list arguments;

	va_start(arguments, format);
	describe(perfdata->error, sizeof(perfdata->error), part, offset, format, arguments);
	va_end(arguments);
	return -EBADMSG;
}

void perfdata_warn(struct perfdata *perfdata, const struct part *part, uint64_t offset, const char *format,
                   ...)
{
	char line[512], *end;
	va_list arguments;
	size_t i = 0;

	while (i < PERFDATA_MAX_WARNINGS && perfdata->warned[i] && perfdata->warned[i] != format)
		i++;
	if (i == PERFDATA_MAX_WARNINGS || perfdata->warned[i])
		return;
	perfdata->warned[i] = format;

	va_start(arguments, format);
	describe(line, sizeof(line), part, offset, format, arguments);
	va_end(arguments);
	end = strchr(perfdata->warnings, '\0');
	if (strlen(line) + 1 < (size_t)(perfdata->warnings + sizeof(perfdata->warnings) - end))
		sprintf(end, "%s\n", line);
}

void perfdata_warn_malformed(struct perfdata *perfdata, const struct part *part, const struct record *record)
{
	perfdata_warn(perfdata, part, record->offset,
	              "a record of type %" PRIu32 " and %u bytes is malformed; such records stay as they are",
	              record->type, record->size);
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
	if (perfdata_holds(perfdata, section))
		return 0;
	return perfdata_fail(perfdata, perfdata->parts, section.offset,
	                     "truncated or corrupt: %s takes %" PRIu64
	                     " bytes, but the file ends at %" PRIu64,
	                     what, section.size, perfdata->parts->size);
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
