/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Maps code as a JIT does, runs none of it, and then does what its arguments say, in order:
 *
 *   map        adds a line to /tmp/perf-PID.map
 *   dump       begins ./jit-PID.dump, or adds to it
 *   touch FILE makes that
 *   await FILE waits until that exists
 *   forever    waits to be killed
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "lib/macro.h"

static int open_to_append(const char *start, const char *end)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "%s-%d.%s", start, getpid(), end);
	fd = open(path, O_RDWR | O_CREAT | O_APPEND, 0644);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void add_to_map(const void *code, int number)
{
	_cleanup_close_ int fd = open_to_append("/tmp/perf", "map");

	dprintf(fd, "%zx 10 function_%d\n", (size_t)code + 16 * (size_t)number, number);
}

static void add_to_dump(void)
{
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header)};
	_cleanup_close_ int fd = open_to_append("jit", "dump");

	if (lseek(fd, 0, SEEK_END) == 0 &&
	    mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		err(1, "mmap");
	if (write(fd, header, sizeof(header)) < 0)
		err(1, "write");
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int lines = 0;

	for (int i = 1; i < argc; i++) {
		if (streq(argv[i], "map"))
			add_to_map(code, lines++);
		else if (streq(argv[i], "dump"))
			add_to_dump();
		else if (streq(argv[i], "forever"))
			pause();
		else if (streq(argv[i], "touch") && ++i < argc)
			close(creat(argv[i], 0644));
		else if (streq(argv[i], "await") && ++i < argc)
			while (access(argv[i], F_OK) < 0)
				usleep(50000);
		else
			errx(2, "Unknown step %s", argv[i]);
	}
	return 0;
}
