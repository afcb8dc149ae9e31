/* SPDX-License-Identifier: GPL-2.0-only */
/* Lenient readers for display: a member that is absent, null or of another type reads as nothing. */
#pragma once

#include "lib/json.h"

static inline json_object *member_of_type(json_object *object, const char *key, json_type type)
{
	json_object *member;

	return json_get(object, key, type, &member) == 0 ? member : NULL;
}

static inline const char *member_string(json_object *object, const char *key)
{
	const char *text;

	return json_get_string(object, key, &text) == 0 ? text : NULL;
}

static inline uint64_t member_u64(json_object *object, const char *key)
{
	uint64_t value;

	return json_get_u64(object, key, &value) == 0 ? value : 0;
}

static inline bool member_bool(json_object *object, const char *key)
{
	bool value;

	return json_get_bool(object, key, &value) == 0 && value;
}

/* `array` may be NULL. */
static inline size_t array_length(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}
