/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/vault/inspect.h"

#include "include/inspect-worker.h"
#include "lib/descriptors.h"
#include "lib/fileid/elfid.h"
#include "lib/fileid/twins.h"
#include "lib/log.h"

static void identify(int copy, struct inspect_reply *reply)
{
	struct elf_outline outline;
	struct elfid found;

	if (elfid_read(copy, &found) >= 0)
		reply->id = found.id;
	reply->is_debug_file = elf_outline_read(copy, &outline) >= 0 && !outline.has_code &&
	                       (outline.has_symtab || outline.has_dwarf);
}

static void compare(int a, int b, struct inspect_reply *reply)
{
	struct elf_outline first, second;

	if (elf_outline_read(a, &first) < 0 || elf_outline_read(b, &second) < 0)
		return;
	/* A file with no code cannot stand in for one that has some. */
	reply->are_twins = first.has_code == second.has_code && twins_compare(a, b) > 0;
	reply->second_is_richer = second.richness > first.richness;
}

int inspect_serve(void)
{
	for (;;) {
		struct inspect_reply reply = {};
		int fds[2], r;
		ssize_t size = receive_with_fds(STDIN_FILENO, &(char){0}, 1, fds, ARRAY_SIZE(fds), 0);

		if (size == 0)
			return 0;
		if (size != 1 || fds[0] < 0)
			return log_error_errno(size < 0 ? (int)size : EBADMSG,
			                       "Cannot receive a request: %m");
		if (fds[1] < 0)
			identify(fds[0], &reply);
		else
			compare(fds[0], fds[1], &reply);
		closep(&fds[0]);
		closep(&fds[1]);

		r = send_with_fds(STDIN_FILENO, &reply, sizeof(reply), NULL, 0, 0);
		if (r < 0)
			return r == -EPIPE ? 0 : log_error_errno(r, "Cannot send a reply: %m");
	}
}
