/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/text.h"

/* From the kernel's sched.h. */
#define PF_FORKNOEXEC 0x00000040
#define PF_RANDOMIZE 0x00400000

/* Returns 0 to go on, and 1 or a negative errno to end the walk. */
typedef int (*mapping_handler)(const struct proc_mapping *mapping, const char *path, void *userdata);

struct wanted_file {
	const char *path;
	struct proc_mapping *mapping;
};

static const char *path_in_proc(uint32_t pid, const char *name, char buffer[static PROC_PATH_SIZE])
{
	if (pid == 0)
		snprintf(buffer, PROC_PATH_SIZE, "/proc/self/%s", name);
	else
		snprintf(buffer, PROC_PATH_SIZE, "/proc/%" PRIu32 "/%s", pid, name);
	return buffer;
}

static int open_in_proc(uint32_t pid, const char *name, int flags)
{
	char path[PROC_PATH_SIZE];
	int fd = open(path_in_proc(pid, name, path), flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Reading the link asks no file system, so this cannot hang. */
static bool thread_has_memory(uint32_t tid)
{
	char path[PROC_PATH_SIZE], target;

	return readlink(path_in_proc(tid, "exe", path), &target, 1) >= 0 || errno != ENOENT;
}

/* Returns the first thread that passes the test, or 0. */
static uint32_t find_thread(uint32_t pid, bool (*test)(uint32_t tid))
{
	char path[PROC_PATH_SIZE];
	DIR *threads = opendir(path_in_proc(pid, "task", path));
	struct dirent *entry;
	uint32_t found = 0;

	if (!threads)
		return 0;
	while (found == 0 && (entry = readdir(threads))) {
		uint64_t tid;

		if (parse_u64(entry->d_name, 1, UINT32_MAX, &tid) == 0 && test((uint32_t)tid))
			found = (uint32_t)tid;
	}
	closedir(threads);
	return found;
}

uint32_t proc_live_thread(uint32_t pid)
{
	return pid == 0 || thread_has_memory(pid) ? pid : find_thread(pid, thread_has_memory) ?: pid;
}

static bool thread_is_busy(uint32_t tid)
{
	struct proc_status status = {};

	return proc_read_status(tid, &status) == 0 && status.busy;
}

bool proc_is_busy(uint32_t pid)
{
	return find_thread(pid, thread_is_busy) != 0;
}

const char *proc_path(uint32_t pid, const char *name, char buffer[static PROC_PATH_SIZE])
{
	return path_in_proc(proc_live_thread(pid), name, buffer);
}

int proc_open(uint32_t pid, const char *name, int flags)
{
	return open_in_proc(proc_live_thread(pid), name, flags);
}

const char *proc_mapping_link(uint32_t pid, uint64_t start, uint64_t end, char buffer[static PROC_PATH_SIZE])
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	return proc_path(pid, name, buffer);
}

int maps_reader_open(uint32_t pid, struct maps_reader *ret)
{
	_cleanup_close_ int fd = proc_open(pid, "maps", O_RDONLY);

	*ret = (struct maps_reader){};
	if (fd < 0)
		return fd;
	ret->file = fdopen(fd, "r");
	if (!ret->file)
		return -errno;
	TAKE_FD(fd);
	return 0;
}

/* sscanf() took a fifth of what the daemon spends on a recording. */
static bool take_number(char **text, int base, char end, uint64_t *ret)
{
	*ret = strtoull(*text, text, base);
	return *(*text)++ == end;
}

bool maps_reader_next(struct maps_reader *reader)
{
	while (reader->file && getline(&reader->line, &reader->line_size, reader->file) > 0) {
		uint64_t start, end, major, minor, inode;
		char *rest = reader->line;

		rest[strcspn(rest, "\n")] = '\0';
		if (!take_number(&rest, 16, '-', &start) || !take_number(&rest, 16, ' ', &end))
			continue;
		strncpy(reader->rights, strsep(&rest, " "), sizeof(reader->rights) - 1);
		if (!rest || !take_number(&rest, 16, ' ', &reader->offset) ||
		    !take_number(&rest, 16, ':', &major) || !take_number(&rest, 16, ' ', &minor) ||
		    !take_number(&rest, 10, ' ', &inode))
			continue;
		reader->mapping = (struct proc_mapping){
			.start = start,
			.end = end,
			.file = file_id_make((uint32_t)major, (uint32_t)minor, inode, 0),
		};
		reader->executable = strchr(reader->rights, 'x');
		reader->path = rest + strspn(rest, " ");
		return true;
	}
	return false;
}

void maps_reader_close(struct maps_reader *reader)
{
	fclosep(&reader->file);
	free(reader->line);
	*reader = (struct maps_reader){};
}

/* Returns what ended the walk, or -ENOENT at the end of the list. */
static int walk_maps(uint32_t pid, mapping_handler handler, void *userdata)
{
	_cleanup_maps_reader_ struct maps_reader maps = {};
	int r = maps_reader_open(pid, &maps);

	while (r == 0 && maps_reader_next(&maps))
		r = handler(&maps.mapping, maps.path, userdata);
	return r == 0 ? -ENOENT : MIN(r, 0);
}

static int keep_mapping(const struct proc_mapping *mapping, const char *path, void *userdata)
{
	struct proc_maps *maps = userdata;

	if (!ARRAY_RESERVE(maps->mappings, maps->room, maps->n_mappings + 1))
		return -ENOMEM;
	maps->mappings[maps->n_mappings++] = *mapping;
	if (streq(path, "[vdso]"))
		maps->vdso = mapping->start;
	return 0;
}

int proc_maps_read(uint32_t pid, struct proc_maps *ret)
{
	int r = walk_maps(pid, keep_mapping, ret);

	return r == -ENOENT && ret->n_mappings > 0 ? 0 : r;
}

void proc_maps_done(struct proc_maps *maps)
{
	free(maps->mappings);
}

static int compare_address(const void *key, const void *element)
{
	const struct proc_mapping *mapping = element;
	uint64_t address = *(const uint64_t *)key;

	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address)
{
	if (maps->n_mappings == 0)
		return NULL;
	return bsearch(&address, maps->mappings, maps->n_mappings, sizeof(*maps->mappings), compare_address);
}

static int match_address(const struct proc_mapping *mapping, const char *path, void *userdata)
{
	struct proc_mapping *wanted = userdata;

	if (compare_address(&wanted->start, mapping) != 0)
		return 0;
	*wanted = *mapping;
	return 1;
}

int proc_find_address(uint32_t pid, uint64_t address, struct proc_mapping *ret)
{
	*ret = (struct proc_mapping){.start = address};
	return walk_maps(pid, match_address, ret);
}

static bool is_path_or_deleted(const char *shown, const char *path)
{
	size_t length = strlen(path);

	return strncmp(shown, path, length) == 0 && (!shown[length] || streq(shown + length, " (deleted)"));
}

static int match_file(const struct proc_mapping *mapping, const char *path, void *userdata)
{
	struct wanted_file *wanted = userdata;

	if (!file_id_same_inode(&mapping->file, &wanted->mapping->file) &&
	    !(wanted->path && is_path_or_deleted(path, wanted->path)))
		return 0;
	*wanted->mapping = *mapping;
	return 1;
}

int proc_find_file(uint32_t pid, const char *path, struct proc_mapping *mapping)
{
	return walk_maps(pid, match_file, &(struct wanted_file){.path = path, .mapping = mapping});
}

bool proc_mapping_has_path(uint32_t pid, const struct proc_mapping *mapping, const char *path)
{
	char link[PROC_PATH_SIZE], shown[PATH_MAX + sizeof(" (deleted)")];
	ssize_t length;

	length = readlink(proc_mapping_link(pid, mapping->start, mapping->end, link), shown,
	                  sizeof(shown) - 1);
	if (length < 0)
		return false;
	shown[length] = '\0';
	return is_path_or_deleted(shown, path);
}

int proc_read_status(uint32_t pid, struct proc_status *ret)
{
	_cleanup_close_ int fd = open_in_proc(pid, "stat", O_RDONLY);
	char text[1024] = {}, *fields, state;
	unsigned int flags;
	int64_t ticks;

	if (fd < 0)
		return fd;
	if (read(fd, text, sizeof(text) - 1) < 0)
		return -errno;
	/* The name before it may hold anything. */
	fields = strrchr(text, ')');
	if (!fields || sscanf(fields,
	                      ") %c %" SCNu32 " %*s %*s %*s %*s %u"
	                      " %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNd64,
	                      &state, &ret->parent, &flags, &ticks) != 4)
		return -EIO;

	ret->start_ns = boot_time_ns() + ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	ret->start_ticks = (uint64_t)ticks;
	ret->randomized = flags & PF_RANDOMIZE;
	ret->only_forked = flags & PF_FORKNOEXEC;
	ret->busy = state == 'R' || state == 'D';
	return 0;
}

int proc_read_numbers(uint32_t pid, const char *key, uint32_t **ret)
{
	_cleanup_fclose_ FILE *status = NULL;
	_cleanup_free_ uint32_t *numbers = NULL;
	_cleanup_free_ char *line = NULL;
	size_t size = 0, room = 0, count = 0;
	char path[PROC_PATH_SIZE];

	status = fopen(proc_path(pid, "status", path), "re");
	if (!status)
		return -errno;
	while (getline(&line, &size, status) > 0) {
		char *rest = NULL, *word = strtok_r(line, ":", &rest);

		if (!word || !streq(word, key))
			continue;
		while ((word = strtok_r(NULL, " \t\n", &rest))) {
			if (!ARRAY_RESERVE(numbers, room, count + 1))
				return -ENOMEM;
			numbers[count++] = (uint32_t)strtoul(word, NULL, 10);
		}
		*ret = TAKE_PTR(numbers);
		return (int)count;
	}
	return -ENODATA;
}

int proc_open_mapping(uint32_t pid, uint64_t start, uint64_t end)
{
	char link[PROC_PATH_SIZE];
	int fd = open(proc_mapping_link(pid, start, end, link), O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int proc_open_executable(uint32_t pid)
{
	return proc_open(pid, "exe", O_PATH);
}

/* "fs: don't block i_writecount during exec" came with 6.11, and was reverted in 6.12.2. */
bool release_protects_programs(const char *release)
{
	return strverscmp(release, "6.11") < 0 || strverscmp(release, "6.12.2") >= 0;
}

bool proc_executes(uint32_t pid, int fd)
{
	_cleanup_close_ int executable = proc_open_executable(pid);
	struct utsname host;
	struct stat a, b;

	return executable >= 0 && fstat(executable, &a) == 0 && fstat(fd, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino && uname(&host) == 0 && release_protects_programs(host.release);
}
