/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/stats.h"

#include <inttypes.h>

#include "lib/text.h"

#define PREFIX "buildidctl-stats:v"
#define VERSION "1"
#define MAX_LENGTH (128 << 10)
#define MAX_GROWN_LENGTH (48 << 10)
#define MAX_MERGED_LENGTH (120 << 10)
#define VALUE_SIZE 48

bool stats_recognize(const char *text)
{
	return strncmp(text, PREFIX, strlen(PREFIX)) == 0;
}

static int parse_time(const char *text, int64_t *ret)
{
	uint64_t value = 0;
	int r = parse_u64(text, 0, INT64_MAX, &value);

	*ret = (int64_t)value;
	return r;
}

/* Returns 1 for a key that is to be kept as it is. */
static int parse_field(struct stats *stats, const char *key, const char *value)
{
	if (streq(key, "faults")) {
		stats->has_faults = true;
		return parse_u64(value, 0, UINT64_MAX, &stats->faults);
	}
	if (streq(key, "lost")) {
		stats->has_lost = true;
		return parse_u64(value, 0, UINT64_MAX, &stats->lost);
	}
	if (streq(key, "fixed"))
		return parse_u64(value, 0, INT64_MAX, &stats->fixed);
	if (streq(key, "start"))
		return parse_time(value, &stats->start_ns);
	if (streq(key, "end"))
		return parse_time(value, &stats->end_ns);
	if (streq(key, "epoch"))
		return parse_time(value, &stats->epoch_ns);
	if (streq(key, "zero"))
		return parse_time(value, &stats->clock_zero_ns);
	if (streq(key, "kernel"))
		return build_id_parse(value, &stats->kernel);
	if (streq(key, "boot"))
		return id128_parse(value, &stats->boot);
	return 1;
}

int stats_parse(const char *text, struct stats *ret)
{
	_cleanup_free_ char *copy = strdup(text), *other = calloc(strlen(text) + 1, 1);
	char *rest = copy, *other_end = other, *value;
	struct stats stats = {};

	if (!copy || !other)
		return -ENOMEM;
	if (!streq(strsep(&rest, " "), PREFIX VERSION))
		return -EPROTONOSUPPORT;
	if (strlen(text) > MAX_LENGTH)
		return -EINVAL;

	while ((value = strsep(&rest, " "))) {
		const char *key = strsep(&value, "=");
		int r = value ? parse_field(&stats, key, value) : -EINVAL;

		if (r < 0)
			return -EINVAL;
		if (r > 0)
			other_end += sprintf(other_end, " %s=%s", key, value);
	}
	stats.other = TAKE_PTR(other);
	*ret = stats;
	return 0;
}

char *stats_format(const struct stats *stats)
{
	char hex[BUILD_ID_HEX_SIZE], *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return NULL;
	fputs(PREFIX VERSION, out);
	if (stats->has_faults)
		fprintf(out, " faults=%" PRIu64, stats->faults);
	if (stats->has_lost)
		fprintf(out, " lost=%" PRIu64, stats->lost);
	fprintf(out, " fixed=%" PRIu64, stats->fixed);
	if (stats->start_ns > 0)
		fprintf(out, " start=%" PRId64, stats->start_ns);
	if (stats->end_ns > 0)
		fprintf(out, " end=%" PRId64, stats->end_ns);
	if (!id128_is_null(stats->boot))
		fprintf(out, " boot=%s", ID128_TO_UUID(stats->boot));
	if (stats->epoch_ns > 0)
		fprintf(out, " epoch=%" PRId64, stats->epoch_ns);
	if (stats->clock_zero_ns > 0)
		fprintf(out, " zero=%" PRId64, stats->clock_zero_ns);
	if (stats->kernel.size)
		fprintf(out, " kernel=%s", build_id_format(&stats->kernel, hex));
	fputs(stats->other ?: "", out);

	failed = ferror(out);
	if (fclose(out) == 0 && !failed)
		return text;
	free(text);
	return NULL;
}

static int set_other(struct stats *stats, const char *group, const char *name, const char *value)
{
	char *other;

	if (strpbrk(name, " ="))
		return -EINVAL;
	if (asprintf(&other, "%s %s.%s=%s", stats->other ?: "", group, name, value) < 0)
		return -ENOMEM;
	free(stats->other);
	stats->other = other;
	return 0;
}

static bool get_other(const struct stats *stats, const char *group, const char *name,
                      char ret[static VALUE_SIZE])
{
	const char *value;
	char key[128];

	if (!stats->other || snprintf(key, sizeof(key), " %s.%s=", group, name) >= (int)sizeof(key))
		return false;
	value = strstr(stats->other, key);
	if (!value)
		return false;
	value += strlen(key);
	return snprintf(ret, VALUE_SIZE, "%.*s", (int)strcspn(value, " "), value) < VALUE_SIZE;
}

int stats_set_module(struct stats *stats, const char *name, const struct build_id *id)
{
	char hex[BUILD_ID_HEX_SIZE];

	return set_other(stats, "module", name, hex_encode(id->bytes, id->size, hex));
}

bool stats_get_module(const struct stats *stats, const char *name, struct build_id *ret)
{
	char hex[VALUE_SIZE];

	return get_other(stats, "module", name, hex) && build_id_parse(hex, ret) == 0;
}

int stats_set_replaced(struct stats *stats, const struct build_id *content_id,
                       const struct replaced *replaced)
{
	const struct file_id *file = &replaced->file;
	char name[BUILD_ID_HEX_SIZE], value[VALUE_SIZE];

	if (get_other(stats, "content", build_id_format(content_id, name), value))
		return 0;
	if (stats->other && strlen(stats->other) > MAX_GROWN_LENGTH)
		return -E2BIG;
	if (!build_id_format(&replaced->id, value))
		snprintf(value, sizeof(value), "%" PRIu32 ":%" PRIu64 ":%" PRIu32, file->device,
		         (uint64_t)file->inode, file->generation);
	return set_other(stats, "content", name, value);
}

bool stats_get_replaced(const struct stats *stats, const struct build_id *content_id, struct replaced *ret)
{
	char name[BUILD_ID_HEX_SIZE], value[VALUE_SIZE], *rest = value;
	uint64_t numbers[3];

	*ret = (struct replaced){};
	if (!build_id_format(content_id, name) || !get_other(stats, "content", name, value))
		return false;
	if (!strchr(value, ':'))
		return build_id_parse(value, &ret->id) == 0;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!rest || parse_u64(strsep(&rest, ":"), 0, UINT64_MAX, &numbers[i]) < 0)
			return false;
	ret->file = (struct file_id){
		.device = (uint32_t)numbers[0],
		.inode = numbers[1],
		.generation = (uint32_t)numbers[2],
	};
	return true;
}

int stats_merge(struct stats *stats, const struct stats *later)
{
	_cleanup_free_ char *copy = strdup(later->other ?: "");
	char *rest = copy, *joined;

	if (!copy)
		return -ENOMEM;
	stats->end_ns = later->end_ns;
	for (const char *field; (field = strsep(&rest, " "));) {
		const char *known = stats->other ?: "";

		if (strstr(known, field) || strlen(known) + strlen(field) > MAX_MERGED_LENGTH)
			continue;
		if (asprintf(&joined, "%s %s", known, field) < 0)
			return -ENOMEM;
		free(TAKE_VALUE(stats->other, joined));
	}
	return 0;
}

void stats_done(struct stats *stats)
{
	free(TAKE_PTR(stats->other));
}
