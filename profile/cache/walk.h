/* SPDX-License-Identifier: GPL-2.0-only */
/* Moves about in directories that another user may own, as root does with that user's $HOME. */
#pragma once

#include <dirent.h>
#include <stdbool.h>

#include "lib/macro.h"

/*
 * Returns an O_PATH descriptor of the directory, or a negative errno. Another user's symbolic link is
 * followed only to a directory of that user, and gives -EPERM otherwise.
 */
int walk_to_directory(int from, const char *path, bool create);

/* Makes `name` a symbolic link, in one step whatever was there. Returns 0 or a negative errno. */
int walk_set_link(int directory, const char *name, const char *target);

#define TEMPORARY_NAME_SIZE 32
const char *temporary_name(char name[static TEMPORARY_NAME_SIZE]);

/* Renames within the directory. The temporary name is gone afterwards, also after an error. */
int rename_temporary(int directory, const char *temporary, const char *name);

/* Returns NULL for a link or an error. The next name is never "." or "..", and NULL for a NULL `list`. */
DIR *list_directory(int parent, const char *name);
const char *next_in_directory(DIR *list);
DEFINE_CLEANUP(DIR *, closedir)

/* Removes a directory that has none below it, as far as it can. */
void walk_remove_directory(int parent, const char *name);
