/* SPDX-License-Identifier: GPL-2.0-only */
/* Where MMAP and MMAP2 records have their fields. */
#pragma once

#define MMAP_MAX_PATH_ROOM 8192

/* As in a recording, whatever this machine's values are. */
#define RECORDED_PROT_READ 1
#define RECORDED_PROT_WRITE 2
#define RECORDED_PROT_EXEC 4
#define RECORDED_MAP_SHARED 1
#define RECORDED_MAP_PRIVATE 2

enum {
	MMAP_PID = 8,
	MMAP_TID = 12,
	MMAP_START = 16,
	MMAP_LENGTH = 24,
	MMAP_OFFSET = 32,
	MMAP_PATH = 40,
	MMAP2_MAJOR = 40,
	MMAP2_MINOR = 44,
	MMAP2_INODE = 48,
	MMAP2_GENERATION = 56,
	MMAP2_ID_SIZE = 40,
	MMAP2_ID = 44,
	MMAP2_PROT = 64,
	MMAP2_FLAGS = 68,
	MMAP2_PATH = 72,
};
