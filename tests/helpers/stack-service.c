/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A service to profile. It spins, deep in its own calls, in code that lies far behind its ELF header.
 *
 *   stack-service [FILE...]     also maps each FILE as code, unread, and puts them in its stack in turn,
 *                               until SIGUSR1 unmaps them; "-" is anonymous memory
 *   stack-service --write OFFSET FILE...   writes libraries whose note is at OFFSET (0: after the headers)
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "lib/macro.h"
#include "tests/helpers/image.h"

#define DEPTH 12
#define SPINS 20000

/* Linkers put this section before the other code. */
__asm__(".pushsection .text.unlikely, \"ax\"\n.skip 8 << 20\n.popsection");

static volatile sig_atomic_t must_unmap;
static void **mappings;
static int count;

static void on_signal(int number)
{
	must_unmap = true;
}

/* This never returns, so its return address can be anything. */
static __attribute__((noinline)) void spin(void)
{
	void *volatile *frame = __builtin_frame_address(0);
	void *caller = frame[1];

	for (unsigned int turn = 0; count >= 0; turn++) {
		frame[1] = count > 0 ? mappings[turn % count] : caller;
		for (volatile int i = 0; i < SPINS; i++)
			;
		for (; must_unmap && count > 0; count--)
			munmap(mappings[count - 1], 1);
	}
}

static __attribute__((noinline)) void descend(int levels)
{
	if (levels > 0)
		descend(levels - 1);
	else
		spin();
	__asm__ volatile("");
}

static int open_or_die(const char *path, int flags)
{
	int fd = open(path, flags, 0755);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

int main(int argc, char **argv)
{
	if (argc > 2 && streq(argv[1], "--write")) {
		for (int i = 3; i < argc; i++) {
			_cleanup_close_ int fd = open_or_die(argv[i], O_RDWR | O_CREAT);

			image_write(fd, &(struct image){.note_at = strtoul(argv[2], NULL, 10),
			                                .id_size = 20,
			                                .seed = i});
		}
		return 0;
	}

	mappings = calloc(argc, sizeof(*mappings));
	for (; mappings && count < argc - 1; count++) {
		_cleanup_close_ int fd =
			streq(argv[count + 1], "-") ? -1 : open_or_die(argv[count + 1], O_RDONLY);

		mappings[count] = mmap(NULL, 1, PROT_READ | PROT_EXEC,
		                       MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
		if (mappings[count] == MAP_FAILED)
			err(1, "mmap");
	}
	signal(SIGUSR1, on_signal);
	puts("ready");
	fflush(stdout);
	descend(DEPTH);
	return 0;
}
