/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The system tests' workload: evicts each file and maps it as executable. Running a cold program would
 * not do, since exec reads the first page. "-" stands for shared anonymous memory, as a JIT maps it.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/macro.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		_cleanup_close_ int fd = -1;

		if (!streq(argv[i], "-")) {
			fd = open(argv[i], O_RDONLY | O_CLOEXEC);
			if (fd < 0 || fsync(fd) < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) != 0)
				err(EXIT_FAILURE, "cannot evict %s", argv[i]);
		}
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, fd < 0 ? MAP_SHARED | MAP_ANONYMOUS : MAP_PRIVATE,
		         fd, 0) == MAP_FAILED)
			err(EXIT_FAILURE, "cannot map %s", argv[i]);
	}
	return EXIT_SUCCESS;
}
