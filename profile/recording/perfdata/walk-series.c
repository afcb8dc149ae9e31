/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/walk-series.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "profile/recording/perfdata/unpacker.h"

static int visit_file(struct perfdata *perfdata, struct part *part, series_visitor visit, void *userdata)
{
	_cleanup_close_ int reopened = -1;
	struct stat status;
	int r;

	if (part->fd >= 0)
		return visit(perfdata, part, userdata);
	reopened = open(part->name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (reopened < 0 || fstat(reopened, &status) < 0)
		return perfdata_fail(perfdata, NULL, 0, "cannot open %s again: %m", part->name);
	if (status.st_ino != part->inode || (uint64_t)status.st_size != part->size)
		return perfdata_fail(perfdata, NULL, 0, "%s has changed while being read", part->name);
	part->fd = reopened;
	r = visit(perfdata, part, userdata);
	part->fd = -1;
	return r;
}

int perfdata_walk_series(struct perfdata *perfdata, series_visitor visit, void *userdata)
{
	_cleanup_(unpacker_done) struct unpacker unpacker = {};
	int r = 0;

	perfdata->unpacker = &unpacker;
	for (size_t i = 0; r == 0 && i < perfdata->n_parts; i++)
		r = visit_file(perfdata, &perfdata->parts[i], visit, userdata);
	perfdata->unpacker = NULL;
	return r;
}
