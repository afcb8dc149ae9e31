/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tarball's bin/buildidctl. It is linked statically, and starts the real program with the tarball's own
 * loader and libraries, wherever that has been unpacked. Nothing of this reaches the programs that it runs.
 */
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char *below(const char *top, const char *name)
{
	char *path;

	if (asprintf(&path, "%s/%s", top, name) < 0)
		errx(EXIT_FAILURE, "Out of memory");
	return path;
}

int main(int argc, char **argv)
{
	/* Unlike /proc/self/exe, this is known in an empty root too. */
	char *self =
		realpath((const char *)getauxval(AT_EXECFN), NULL); /* NOLINT(performance-no-int-to-ptr) */
	const char *top = self ? dirname(dirname(self)) : NULL;
	char **command = calloc((size_t)argc + 5, sizeof(*command));

	if (!top || !command)
		err(EXIT_FAILURE, "Cannot find the folder that this program is in");
	/* A link to the loader, since the process is named after it. */
	command[0] = below(top, "lib/buildidctl");
	command[1] = "--library-path";
	command[2] = below(top, "lib");
	command[3] = below(top, "libexec/buildid-statd/buildidctl");
	if (strpbrk(top, ":;"))
		errx(EXIT_FAILURE, "No library can be loaded from %s, since that path has a ':' or ';'", top);
	for (int i = 1; i < argc; i++)
		command[3 + i] = argv[i];
	execv(command[0], command);
	err(EXIT_FAILURE, "Cannot run %s; this program needs the whole folder that it came in", command[0]);
}
