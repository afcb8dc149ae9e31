/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/text.h"

#include "lib/macro.h"

/* The length of the well-formed UTF-8 sequence at `s`, or 0. */
static size_t decode_utf8(const unsigned char *s, uint32_t *ret_code)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t length;
	uint32_t code;

	if (s[0] < 0x80) {
		*ret_code = s[0];
		return 1;
	}
	if (s[0] < 0xc0 || s[0] >= 0xf8)
		return 0;

	length = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
	code = s[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret_code = code;
	return length;
}

static bool is_harmless(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
	bool reorders = code == 0x061c || code == 0x200e || code == 0x200f ||
	                (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	/* systemd takes a field with one of these for binary data. */
	bool noncharacter = (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe;

	return !control && !reorders && !noncharacter;
}

static size_t escape(char *out, size_t size, const char *raw, bool double_backslash)
{
	const unsigned char *s = (const unsigned char *)raw;
	size_t used = 0;

	while (*s) {
		char escaped[5] = "\\x";
		const void *piece = s;
		uint32_t code = 0;
		size_t taken = decode_utf8(s, &code), length = taken;

		if (taken == 0 || !is_harmless(code)) {
			hex_encode(s, 1, escaped + 2);
			piece = escaped;
			taken = 1;
			length = 4;
		} else if (code == '\\' && double_backslash) {
			piece = "\\\\";
			length = 2;
		}
		if (used + length >= size)
			break;
		memcpy(out + used, piece, length);
		used += length;
		s += taken;
	}
	out[used] = '\0';
	return used;
}

size_t text_escape_into(char *out, size_t size, const char *raw)
{
	return escape(out, size, raw, true);
}

size_t text_sanitize_into(char *out, size_t size, const char *raw)
{
	return escape(out, size, raw, false);
}

char *text_escape(const char *raw)
{
	size_t size = 4 * strlen(raw) + 1;
	char *out = malloc(size);

	if (out)
		text_escape_into(out, size, raw);
	return out;
}

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	if (c >= 'a' && c <= 'f')
		return c - 'a' + 10;
	if (c >= 'A' && c <= 'F')
		return c - 'A' + 10;
	return -1;
}

static int hex_byte(const char *s)
{
	int high = hex_digit(s[0]), low = high < 0 ? -1 : hex_digit(s[1]);

	return low < 0 ? -1 : high * 16 + low;
}

char *text_unescape(const char *escaped)
{
	char *raw = malloc(strlen(escaped) + 1), *out = raw;

	if (!raw)
		return NULL;
	for (const char *s = escaped; *s; s++) {
		if (s[0] == '\\' && s[1] == 'x' && hex_byte(s + 2) > 0) {
			*out++ = (char)hex_byte(s + 2);
			s += 3;
			continue;
		}
		if (s[0] == '\\' && s[1] == '\\')
			s++;
		*out++ = *s;
	}
	*out = '\0';
	return raw;
}

char *hex_encode(const void *bytes, size_t size, char *out)
{
	static const char digits[] = "0123456789abcdef";
	const unsigned char *in = bytes;

	for (size_t i = 0; i < size; i++) {
		out[2 * i] = digits[in[i] >> 4];
		out[2 * i + 1] = digits[in[i] & 15];
	}
	out[2 * size] = '\0';
	return out;
}

int hex_decode(const char *hex, void *out, size_t size)
{
	size_t count = 0;

	for (; *hex; hex += 2) {
		int byte = hex_byte(hex);

		if (byte < 0 || count == size)
			return -EINVAL;
		((unsigned char *)out)[count++] = (unsigned char)byte;
	}
	return (int)count;
}

char *text_sanitize(const char *text)
{
	size_t size = 4 * strlen(text) + 1;
	char *clean = malloc(size);

	if (clean)
		text_sanitize_into(clean, size, text);
	return clean;
}

int parse_u64(const char *text, uint64_t min, uint64_t max, uint64_t *ret)
{
	unsigned long long value;

	if (!*text || text[strspn(text, "0123456789")])
		return -EINVAL;
	errno = 0;
	value = strtoull(text, NULL, 10);
	if (errno || value < min || value > max)
		return -ERANGE;
	*ret = value;
	return 0;
}
