/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Maps files with known IDs while it overwrites, renames, links and deletes them at random.
 *
 *   torture SEED ROUNDS MAPPINGS PAUSE-MS DIRECTORY...
 *
 * A round maps files MAPPINGS times, pauses, and then changes some. The file offset of each mapping is the
 * number in the ID that the file had, so every record says by itself which ID is the right one.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "lib/macro.h"
#include "lib/text.h"
#include "tests/helpers/image.h"

#define FILES 5
#define NUMBER_SIZE 4

/* Longer than a tick of the clock that stamps files. */
#define SETTLE_US 25000

#define must(call) ((call) >= 0 ? (void)0 : err(1, "%s", #call))

static uint64_t state;
static off_t page_size;

static unsigned int draw(unsigned int bound)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	return (unsigned int)(state >> 33) % bound;
}

static void name_file(char path[static PATH_MAX], const char *directory, unsigned int index)
{
	snprintf(path, PATH_MAX, "%s/victim-%u", directory, index);
}

/*
 * Writes in place if the file exists, always at one size. No PT_NOTE covers the note, so that no record has
 * the ID. The ID ends the file, and its last bytes are the number, which no other run may repeat.
 */
static void write_version(const char *path, bool keep_mtime)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT, 0755);
	uint8_t number[NUMBER_SIZE];
	struct stat before;
	size_t size;

	must(fstat(fd, &before));
	must(getrandom(number, sizeof(number), 0));
	number[0] = (number[0] & 0x3f) | 0x10;
	size = image_write(fd, &(struct image){.in_section = true, .id_size = 20});
	must(pwrite(fd, number, sizeof(number), (off_t)size - NUMBER_SIZE));
	if (keep_mtime)
		must(futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}));
}

static void map_file(const char *path, unsigned int times)
{
	_cleanup_close_ int fd = open(path, O_RDONLY);
	uint8_t number[NUMBER_SIZE];
	off_t page = 0;

	if (fd < 0)
		return;
	must(pread(fd, number, sizeof(number), lseek(fd, 0, SEEK_END) - NUMBER_SIZE));
	for (size_t i = 0; i < sizeof(number); i++)
		page = page << 8 | number[i];
	for (unsigned int i = 0; i < times; i++) {
		void *address = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, page * page_size);

		if (address == MAP_FAILED)
			err(1, "mmap %s", path);
		munmap(address, 1);
	}
}

/* Renames and links fail where an earlier change has deleted the file, which is as good a change as any. */
static void change_file(const char *directory)
{
	char path[PATH_MAX], other[PATH_MAX], spare[PATH_MAX];
	int ignored = 0;

	name_file(path, directory, draw(FILES));
	name_file(other, directory, draw(FILES));
	name_file(spare, directory, FILES);
	unlink(spare);
	switch (draw(7)) {
	case 0:
		write_version(path, false);
		break;
	case 1:
		write_version(path, true);
		break;
	case 2:
		write_version(spare, false);
		must(rename(spare, path));
		break;
	case 3:
		unlink(path);
		write_version(path, false);
		break;
	case 4:
		ignored = link(path, spare) < 0 ? -1 : rename(spare, other);
		break;
	case 5:
		ignored = rename(path, other);
		break;
	default:
		unlink(path);
	}
	(void)ignored;
}

int main(int argc, char **argv)
{
	uint64_t rounds, mappings, pause_ms;
	char path[PATH_MAX];

	if (argc < 6 || parse_u64(argv[1], 0, UINT64_MAX, &state) < 0 ||
	    parse_u64(argv[2], 0, INT_MAX, &rounds) < 0 || parse_u64(argv[3], 0, INT_MAX, &mappings) < 0 ||
	    parse_u64(argv[4], 0, 60000, &pause_ms) < 0)
		errx(2, "See torture.c for the usage");
	page_size = sysconf(_SC_PAGESIZE);

	for (int i = 5; i < argc; i++)
		for (unsigned int index = 0; index < FILES; index++) {
			name_file(path, argv[i], index);
			if (access(path, F_OK) < 0)
				write_version(path, false);
		}
	for (uint64_t round = 0; round < rounds; round++) {
		usleep(SETTLE_US);
		for (uint64_t done = 0; done < mappings; done += 2) {
			name_file(path, argv[5 + draw((unsigned int)argc - 5)], draw(FILES));
			map_file(path, 2);
		}
		usleep((useconds_t)pause_ms * 1000);
		for (int i = 5; i < argc; i++)
			change_file(argv[i]);
	}
	return 0;
}
