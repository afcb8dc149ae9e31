/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/stats.h"

#include <inttypes.h>

#include "lib/text.h"

#define PREFIX "buildidctl-stats:v"
#define VERSION "1"
#define MAX_LENGTH (128 << 10)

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
	if (streq(key, "kernel"))
		return build_id_parse(value, &stats->kernel);
	if (streq(key, "boot"))
		return sd_id128_from_string(value, &stats->boot);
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
	if (!sd_id128_is_null(stats->boot))
		fprintf(out, " boot=%s", SD_ID128_TO_UUID_STRING(stats->boot));
	if (stats->epoch_ns > 0)
		fprintf(out, " epoch=%" PRId64, stats->epoch_ns);
	if (stats->kernel.size)
		fprintf(out, " kernel=%s", build_id_format(&stats->kernel, hex));
	fputs(stats->other ?: "", out);

	failed = ferror(out);
	if (fclose(out) == 0 && !failed)
		return text;
	free(text);
	return NULL;
}

int stats_set_module(struct stats *stats, const char *name, const struct build_id *id)
{
	char hex[BUILD_ID_HEX_SIZE], *other;

	if (strpbrk(name, " ="))
		return -EINVAL;
	hex_encode(id->bytes, id->size, hex);
	if (asprintf(&other, "%s module.%s=%s", stats->other ?: "", name, hex) < 0)
		return -ENOMEM;
	free(stats->other);
	stats->other = other;
	return 0;
}

bool stats_get_module(const struct stats *stats, const char *name, struct build_id *ret)
{
	char key[128], hex[BUILD_ID_HEX_SIZE] = {};
	const char *value;
	size_t length;

	if (!stats->other || snprintf(key, sizeof(key), " module.%s=", name) >= (int)sizeof(key))
		return false;
	value = strstr(stats->other, key);
	if (!value)
		return false;
	value += strlen(key);
	length = strcspn(value, " ");
	if (length >= sizeof(hex))
		return false;
	memcpy(hex, value, length);
	return build_id_parse(hex, ret) == 0;
}

void stats_done(struct stats *stats)
{
	free(TAKE_PTR(stats->other));
}
