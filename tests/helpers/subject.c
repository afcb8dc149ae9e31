/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes and runs binaries whose records lack a build ID. exec and dlopen read the first page and so
 * never fault; this maps a payload first and looks at it afterwards.
 *
 *   stamp TEMPLATE FILE...    copies that each have a random ID; cold, and in place if they exist
 *   evict FILE...             makes them cold again
 *   hide FILE                 takes the note out of the kernel's reach
 *   run MS FILE...            maps each and runs it for a while
 *   map FILE...               maps each and touches nothing
 *   unlinked MS FILE          run, but unlinks it just before it is mapped
 *   memfd MS FILE             executes a copy of FILE, a subject, from a memfd
 *   crowd FILE...             a process for each, which maps it and exits; it is deleted a second later
 *   spin MS                   only takes time
 */
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/macro.h"
#include "lib/text.h"

#define must(call) ((call) >= 0 ? (void)0 : err(1, "%s", #call))

struct file {
	char *bytes;
	size_t size;
};

static struct file map(const char *path, int protection, int sharing)
{
	_cleanup_close_ int fd = open(path, sharing == MAP_SHARED ? O_RDWR : O_RDONLY);
	struct stat status;
	void *bytes;

	if (fd < 0 || fstat(fd, &status) < 0)
		err(1, "%s", path);
	bytes = mmap(NULL, status.st_size, PROT_READ | protection, sharing, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "mmap %s", path);
	return (struct file){bytes, status.st_size};
}

static ElfW(Phdr) * segments_of(struct file file, size_t *ret_count)
{
	const ElfW(Ehdr) *header = (void *)file.bytes;

	*ret_count = header->e_phnum;
	return (void *)(file.bytes + header->e_phoff);
}

static void evict(char **paths)
{
	for (char **path = paths; *path; path++) {
		_cleanup_close_ int fd = open(*path, O_RDONLY);

		/* One commit for all, which leaves little for each file's own. */
		must(path == paths && paths[1] ? syncfs(fd) : fdatasync(fd));
		must(-posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	}
}

static void stamp(const char *template, char **paths)
{
	struct file file = map(template, PROT_WRITE, MAP_PRIVATE);
	char marker[20], *id;

	hex_decode(MARKER, marker, sizeof(marker));
	id = memmem(file.bytes, file.size, marker, sizeof(marker));
	for (char **path = paths; *path; path++) {
		_cleanup_close_ int fd = open(*path, O_WRONLY | O_CREAT, 0755);

		must(id ? getrandom(id, sizeof(marker), 0) : 0);
		must(write(fd, file.bytes, file.size));
	}
	evict(paths);
}

static void hide(const char *path)
{
	size_t count;
	ElfW(Phdr) *segments = segments_of(map(path, PROT_WRITE, MAP_SHARED), &count);

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_NOTE)
			segments[i].p_type = PT_NULL;
}

static void repeat(void (*function)(void), const char *ms)
{
	uint64_t duration;
	int64_t end;

	must(parse_u64(ms, 0, INT32_MAX, &duration));
	end = now_ns(CLOCK_MONOTONIC) + (int64_t)duration * NS_PER_MS;
	do
		function();
	while (now_ns(CLOCK_MONOTONIC) < end);
}

static struct file map_unlinked(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY);
	char link[32];

	must(unlink(path));
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return map(link, PROT_EXEC, MAP_PRIVATE);
}

static void run(const char *ms, const char *path, bool unlinked)
{
	struct file file = unlinked ? map_unlinked(path) : map(path, PROT_EXEC, MAP_PRIVATE);
	const ElfW(Phdr) * segments;
	ElfW(Addr) entry;
	size_t count;

	entry = ((ElfW(Ehdr) *)file.bytes)->e_entry;
	segments = segments_of(file, &count);
	for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
		if (segment->p_type == PT_LOAD && entry - segment->p_vaddr < segment->p_filesz)
			repeat((void (*)(void))(file.bytes + segment->p_offset + entry - segment->p_vaddr),
			       ms);
	munmap(file.bytes, file.size);
}

static void map_only(const char *path)
{
	struct file file = map(path, PROT_EXEC, MAP_PRIVATE);

	munmap(file.bytes, file.size);
}

static void execute_from_memory(char *ms, const char *path)
{
	struct file file = map(path, 0, MAP_PRIVATE);
	int fd = memfd_create("subject", MFD_CLOEXEC);

	must(write(fd, file.bytes, file.size));
	must(fexecve(fd, (char *[]){"subject", "spin", ms, NULL}, environ));
}

static void crowd(char **paths, size_t count)
{
	_cleanup_free_ int64_t *due = calloc(count, sizeof(*due));
	size_t started = 0, deleted = 0;

	while (due && deleted < count) {
		if (deleted < started && now_ns(CLOCK_MONOTONIC) >= due[deleted]) {
			must(unlink(paths[deleted++]));
		} else if (started < count) {
			pid_t child = fork();

			if (child == 0) {
				map_only(paths[started]);
				_exit(0);
			}
			must(child < 0 ? -1 : waitpid(child, NULL, 0));
			due[started++] = now_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;
		} else {
			usleep(1000);
		}
	}
}

static void count_up(void)
{
	for (volatile int i = 0; i < 20000; i++)
		;
}

int main(int argc, char **argv)
{
	const char *verb = argc > 2 ? argv[1] : "";

	if (streq(verb, "stamp"))
		stamp(argv[2], argv + 3);
	else if (streq(verb, "evict"))
		evict(argv + 2);
	else if (streq(verb, "hide"))
		hide(argv[2]);
	else if (streq(verb, "run") || streq(verb, "unlinked"))
		for (int i = 3; i < argc; i++)
			run(argv[2], argv[i], streq(verb, "unlinked"));
	else if (streq(verb, "map"))
		for (int i = 2; i < argc; i++)
			map_only(argv[i]);
	else if (streq(verb, "memfd") && argc == 4)
		execute_from_memory(argv[2], argv[3]);
	else if (streq(verb, "crowd"))
		crowd(argv + 2, argc - 2);
	else if (streq(verb, "spin"))
		repeat(count_up, argv[2]);
	else
		errx(2, "See subject.c for the usage");
	return 0;
}
