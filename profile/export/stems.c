/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/stems.h"

#include <stdbool.h>

#include "lib/macro.h"

#define DIGITS "0123456789"

static bool is_compiler_word(const char *word)
{
	static const char *const words[] = {
		"__uniq", "clone",      "cold",     "constprop", "isra",
		"llvm",   "localalias", "lto_priv", "part",      "specialized",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (streq(word, words[i]))
			return true;
	/* Some versions of LLVM count in hex. */
	return strpbrk(word, DIGITS) && !word[strspn(word, DIGITS "ABCDEF")];
}

void stem_of_symbol(char *symbol)
{
	char *dot;

	/* The dots in "memcpy@@GLIBC_2.14" are a version's. */
	if (strchr(symbol, '@'))
		return;
	while ((dot = strrchr(symbol, '.')) && dot > symbol && is_compiler_word(dot + 1))
		*dot = '\0';
}

static void cut_number(char *name)
{
	char *colon = strrchr(name, ':');

	if (colon && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)])
		*colon = '\0';
}

/* They look like "JS:*render /srv/app.js:12:5". Older versions have other words before the colon. */
void stem_of_jit_name(char *name)
{
	static const char *const prefixes[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *function;

		if (strncmp(name, prefixes[i], strlen(prefixes[i])) != 0)
			continue;
		function = name + strlen(prefixes[i]);
		function += strspn(function, "*~^+'");
		memmove(name + strlen("JS:"), function, strlen(function) + 1);
		memcpy(name, (const char[]){'J', 'S', ':'}, strlen("JS:"));
		if (name[strlen("JS:")] != ' ') {
			cut_number(name);
			cut_number(name);
		}
		return;
	}
}

void stem_of_file_name(char *name)
{
	char *version = strstr(name, ".so."), *remark = strstr(name, " (deleted)");

	if (version)
		version[strlen(".so")] = '\0';
	if (remark)
		*remark = '\0';
}

void stem_of_comm(char *comm)
{
	for (char *at = comm; (at = strpbrk(at, " #-./:_"));) {
		size_t n_digits = strspn(++at, DIGITS);

		if (n_digits > 0) {
			*at = '*';
			memmove(at + 1, at + n_digits, strlen(at + n_digits) + 1);
		}
	}
}
