/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/formats.h"

static const struct export_format *const formats[] = {&export_format_html, &export_format_folded,
                                                      &export_format_pprof};

const struct export_format *export_format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (streq(name, formats[i]->name) || streq(name, formats[i]->ending + 1))
			return formats[i];
	return NULL;
}

const struct export_format *export_format_by_ending(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		size_t ending = strlen(formats[i]->ending);

		if (length >= ending && strcasecmp(path + length - ending, formats[i]->ending) == 0)
			return formats[i];
	}
	return NULL;
}
