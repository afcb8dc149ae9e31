/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/*
 * Makes untrusted bytes one line of harmless UTF-8. Control characters, invalid UTF-8 and the
 * characters that reorder or break a line become \xNN, and a backslash becomes two, so that the
 * bytes can be had back. Returns NULL when out of memory.
 */
char *text_escape(const char *raw);

/* The same into a buffer, cut at a character if it does not fit. Returns the length written. */
size_t text_escape_into(char *out, size_t size, const char *raw);

/* For a message that may hold escaped text already: leaves backslashes alone. */
size_t text_sanitize_into(char *out, size_t size, const char *raw);

/* The same for text of any length. Returns NULL when out of memory. */
char *text_sanitize(const char *raw);

/* Undoes text_escape(). Returns NULL when out of memory. */
char *text_unescape(const char *escaped);

/* `out` takes 2 * size + 1 bytes. */
char *hex_encode(const void *bytes, size_t size, char *out);

/* Returns the number of bytes, or -EINVAL if `hex` is no hex or does not fit. */
int hex_decode(const char *hex, void *out, size_t size);

/* Decimal digits and nothing else. Returns -EINVAL, or -ERANGE outside [min, max]. */
int parse_u64(const char *text, uint64_t min, uint64_t max, uint64_t *ret);

/* Some editors begin a file with one. Returns its length, or 0. */
static inline size_t byte_order_mark_length(const char *text)
{
	return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}
