/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/repeated-inputs.h"

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/log.h"

struct named_file {
	dev_t device;
	ino_t inode;
	bool by_link;
	size_t position;
};

static int compare_files(const struct named_file *a, const struct named_file *b)
{
	return COMPARE(a->device, b->device) ?: COMPARE(a->inode, b->inode);
}

/* A part's own name goes before a link's, since it places the part among the others. */
static int compare_names(const void *left, const void *right)
{
	const struct named_file *a = left, *b = right;

	return compare_files(a, b) ?: COMPARE(a->by_link, b->by_link) ?: COMPARE(a->position, b->position);
}

int drop_repeated_inputs(const char **paths, size_t *count)
{
	_cleanup_free_ struct named_file *files = calloc(*count + 1, sizeof(*files));
	size_t n_files = 0, n_left = 0;

	if (!files)
		return log_oom();
	for (size_t i = 0; i < *count; i++) {
		struct stat name, file;

		/* Whoever opens it will say what is wrong. */
		if (lstat(paths[i], &name) == 0 && stat(paths[i], &file) == 0)
			files[n_files++] =
				(struct named_file){file.st_dev, file.st_ino, S_ISLNK(name.st_mode), i};
	}
	qsort(files, n_files, sizeof(*files), compare_names);
	for (size_t i = 1; i < n_files; i++)
		if (compare_files(&files[i - 1], &files[i]) == 0)
			paths[files[i].position] = NULL;

	for (size_t i = 0; i < *count; i++)
		if (paths[i])
			paths[n_left++] = paths[i];
	*count = n_left;
	return 0;
}
