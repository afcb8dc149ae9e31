/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/listing.h"

#include "lib/array.h"
#include "lib/fileid/proc.h"

/* A program that wants huge pages copies its text to anonymous memory, which then fills a gap in its file. */
static bool fills_gap(const struct mmap *before, const struct mmap *code, const struct mmap *after)
{
	return code->file.inode == 0 && after->file.inode != 0 &&
	       file_id_same_inode(&before->file, &after->file) &&
	       before->start + before->length == code->start && code->start + code->length == after->start &&
	       after->offset - before->offset == after->start - before->start;
}

int code_listing_read(struct code_listing *listing, uint32_t pid)
{
	_cleanup_maps_reader_ struct maps_reader maps = {};
	struct mmap before = {}, last = {}; /* the two lines above, without their paths */
	struct listed_code *code = NULL;    /* the last of them, if it is code */

	(void)maps_reader_open(pid, &maps);
	while (maps_reader_next(&maps)) {
		struct mmap line = {
			.start = maps.mapping.start,
			.length = maps.mapping.end - maps.mapping.start,
			.offset = maps.offset,
			.file = maps.mapping.file,
			.shared = strchr(maps.rights, 's'),
		};

		if (code && fills_gap(&before, &last, &line)) {
			free((char *)TAKE_VALUE(code->mmap.path, strdup(maps.path)));
			if (!code->mmap.path)
				return -ENOMEM;
			code->mmap.file = line.file;
			code->mmap.offset = line.offset - last.length;
			code->file_address = line.start;
			listing->has_moved_text = true;
		}
		before = TAKE_VALUE(last, line);
		code = NULL;
		if (!maps.executable)
			continue;
		if (!ARRAY_RESERVE(listing->items, listing->room, listing->count + 1) ||
		    !(line.path = strdup(maps.path[0] ? maps.path : "//anon")))
			return -ENOMEM;
		code = &listing->items[listing->count++];
		*code = (struct listed_code){.mmap = line, .file_address = line.start};
	}
	return 0;
}

void code_listing_done(struct code_listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free((char *)listing->items[i].mmap.path);
	free(listing->items);
}
