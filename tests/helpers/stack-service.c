/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A service to profile. It spins, deep in its own calls, in code that lies far behind its ELF header.
 *
 *   stack-service [FILE...]                also maps each FILE as code, unread, and puts them in its stack
 *                                          in turn, until SIGUSR1 unmaps them; "-" is anonymous memory
 *   stack-service --write OFFSET FILE...   writes uncached libraries whose note is at OFFSET (0: after the
 *                                          headers)
 *   stack-service --cached FILE            prints whether the first page of FILE is in memory
 *   stack-service --scan FILE              reads FILE through a mapping, over and over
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

static void *map_data(const char *path, size_t *ret_size)
{
	_cleanup_close_ int fd = open_or_die(path, O_RDONLY);
	void *data;

	*ret_size = (size_t)lseek(fd, 0, SEEK_END);
	data = mmap(NULL, *ret_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		err(1, "%s", path);
	return data;
}

static void print_if_cached(const char *path)
{
	unsigned char state;
	size_t size;

	if (mincore(map_data(path, &size), 1, &state) < 0)
		err(1, "%s", path);
	puts(state & 1 ? "yes" : "no");
}

static void scan(const char *path)
{
	size_t size, page = (size_t)sysconf(_SC_PAGESIZE);
	const volatile char *data = map_data(path, &size);

	for (size_t at = 0;; at = (at + page) % size)
		(void)data[at];
}

static void write_library(const char *path, size_t note_at, uint8_t seed)
{
	_cleanup_close_ int fd = open_or_die(path, O_RDWR | O_CREAT);

	image_write(fd, &(struct image){.note_at = note_at, .id_size = 20, .seed = seed});
	if (fdatasync(fd) < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) != 0)
		errx(1, "cannot drop %s from the page cache", path);
}

static void serve(char **paths, int path_count)
{
	mappings = calloc(path_count + 1, sizeof(*mappings));
	for (; mappings && count < path_count; count++) {
		_cleanup_close_ int fd = streq(paths[count], "-") ? -1 : open_or_die(paths[count], O_RDONLY);

		mappings[count] = mmap(NULL, 1, PROT_READ | PROT_EXEC,
		                       MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
		if (mappings[count] == MAP_FAILED)
			err(1, "mmap");
	}
	signal(SIGUSR1, on_signal);
	puts("ready");
	fflush(stdout);
	descend(DEPTH);
}

int main(int argc, char **argv)
{
	if (argc == 3 && streq(argv[1], "--cached"))
		print_if_cached(argv[2]);
	else if (argc == 3 && streq(argv[1], "--scan"))
		scan(argv[2]);
	else if (argc > 2 && streq(argv[1], "--write"))
		for (int i = 3; i < argc; i++)
			write_library(argv[i], strtoul(argv[2], NULL, 10), (uint8_t)i);
	else
		serve(argv + 1, argc - 1);
	return 0;
}
