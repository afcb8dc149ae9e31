/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Preloaded into perf, this is a slow disk. If the file "hold" exists, the next write to in.data renames it
 * to "held", and waits until that is gone.
 */
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_recording(int fd)
{
	struct stat written, recording;

	return fstat(fd, &written) == 0 && stat("in.data", &recording) == 0 &&
	       written.st_dev == recording.st_dev && written.st_ino == recording.st_ino;
}

__attribute__((visibility("default"))) ssize_t write(int fd, const void *buf, size_t n)
{
	if (is_recording(fd) && rename("hold", "held") == 0)
		while (access("held", F_OK) == 0)
			usleep(10000);
	return syscall(SYS_write, fd, buf, n);
}
