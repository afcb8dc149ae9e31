/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/companions.h"

#include <fcntl.h>

#include "lib/clock.h"
#include "lib/fileid/debug-file.h"
#include "lib/fileid/in-root.h"
#include "lib/fileid/jit-files.h"
#include "lib/fileid/proc.h"
#include "lib/fileid/rule.h"
#include "worker/read/access.h"

/* /proc tells when a process began in hundredths of a second. */
#define START_TOLERANCE_NS (20 * NS_PER_MS)
/* A process that was never seen alive may have ended long ago, and its pid been used again. */
#define UNSEEN_LIFE_NS (60 * NS_PER_SECOND)

static bool process_is_there(const struct file_request *request)
{
	struct proc_status status;

	return request->ended_ns == 0 && request->note.pid != 0 &&
	       proc_read_status(request->note.pid, &status) >= 0 &&
	       llabs(status.start_ns - boot_time_ns() - (int64_t)request->process.start_ns) <
	               START_TOLERANCE_NS;
}

static bool had_mounts_of_host(const struct sighting_note *note)
{
	struct stat namespace;

	return stat("/proc/1/ns/mnt", &namespace) == 0 && namespace.st_ino == note->mount_namespace;
}

static int open_root_of_host(void)
{
	int fd = proc_open(1, "root", O_PATH | O_DIRECTORY);

	return fd >= 0 ? fd : proc_open(0, "root", O_PATH | O_DIRECTORY);
}

static int open_below(const char *path, void *root_fd)
{
	_cleanup_close_ int path_fd = path_open_in_root(*(const int *)root_fd, path, LINKS_FOLLOWED);

	return path_fd < 0 ? path_fd : file_reopen_regular(path_fd);
}

/* Takes over `root_fd`, which may be an error. */
static int find_debug_file_below(int root_fd, int binary, const char *path)
{
	_cleanup_close_ int root = root_fd;

	if (root < 0)
		return root;
	return debug_file_find(&(struct debug_search){
		.binary = binary, .path = path, .open = open_below, .userdata = &root});
}

/* A container's debug files are in its image, or installed on the host. */
static int find_debug_file(const struct sighting_note *note, int binary_path_fd)
{
	_cleanup_close_ int binary = file_reopen_regular(binary_path_fd);
	char root[PROC_PATH_SIZE], target[2];
	int fd = -ENOENT;

	if (binary < 0)
		return binary;
	/* The link is just "/" unless the process has called chroot(). */
	if (note->pid != 0 && (!had_mounts_of_host(note) ||
	                       readlink(proc_path(note->pid, "root", root), target, sizeof(target)) > 1))
		fd = find_debug_file_below(proc_open(note->pid, "root", O_PATH | O_DIRECTORY), binary,
		                           note->path);
	return fd >= 0 ? fd : find_debug_file_below(open_root_of_host(), binary, note->path);
}

static void replace_fd(int *held, int found)
{
	if (found < 0)
		return;
	closep(held);
	*held = found;
}

/* `fds` has the process's /tmp and its map, as far as they were found before. */
static void find_jit_map(const struct file_request *request, bool is_there, int fds[MAX_PASSED_FDS])
{
	struct jit_process process = {
		.inner_pid = request->process.inner_pid,
		.uid = request->process.uid,
		.start_ns = boot_time_ns() + (int64_t)request->process.start_ns,
	};
	_cleanup_close_ int map = -1;

	if (is_there)
		replace_fd(&fds[0], jit_open_tmp(request->note.pid));
	if (fds[0] < 0 && had_mounts_of_host(&request->note))
		fds[0] = jit_open_tmp(1);
	if (fds[0] < 0)
		return;

	map = jit_open_map(fds[0], &process);
	/* It may have changed its user since it mapped the code. */
	if (map == -EPERM && is_there && jit_process_read(request->note.pid, &process) >= 0)
		map = jit_open_map(fds[0], &process);
	if (map >= 0)
		replace_fd(&fds[1], file_reopen_as_path(map));
}

/* Takes over `path_fd`, which may be an error. A jitdump grows, so only its inode can tell. */
static int keep_if_mapped(int path_fd, const struct sighting_note *note)
{
	_cleanup_close_ int held = path_fd;
	_cleanup_file_ struct open_file file = {.fd = -1};
	const struct file_version *version = &note->key.version;

	if (open_file_from(&file, held) != REASON_NONE)
		return -ENOENT;
	return file_has_id(&file.state, &version->id) || file_has_id(&file.state, &version->backing)
	               ? TAKE_FD(held)
	               : -ESTALE;
}

static void find_jitdump(const struct file_request *request, bool is_there, int fds[MAX_PASSED_FDS])
{
	const struct sighting_note *note = &request->note;

	if (fds[0] >= 0)
		return;
	if (is_there &&
	    proc_mapping_has_path(note->pid, &(struct proc_mapping){.start = note->start, .end = note->end},
	                          note->path))
		fds[0] = proc_open_mapping(note->pid, note->start, note->end);
	if (fds[0] < 0) {
		_cleanup_close_ int root =
			is_there ? proc_open(note->pid, "root", O_PATH | O_DIRECTORY) : open_root_of_host();

		fds[0] = root < 0 ? root
		                  : keep_if_mapped(path_open_in_root(root, note->path, LINKS_REFUSED), note);
	}
	if (fds[0] >= 0)
		replace_fd(&fds[1], file_reopen_as_path(fds[0]));
}

/* Fills in the reply for the file behind `path_fd`. Returns it open for reading, or a negative errno. */
static int describe(int path_fd, const struct file_request *request, enum file_tie tie,
                    struct worker_reply *reply)
{
	_cleanup_file_ struct open_file file = {.fd = -1};
	char link[32];
	ssize_t length;

	if (open_file_from(&file, path_fd) != REASON_NONE)
		return -ENOENT;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	length = readlink(link, reply->path, PATH_SIZE - 1);
	reply->path[MAX(length, 0)] = '\0';
	reply->state = file.state;
	reply->access = access_judge(file.fd, reply->path, &request->note, tie);
	return TAKE_FD(file.fd);
}

/* Returns how many of `fds` go back. */
static size_t answer_for_jit(const struct file_request *request, int fds[MAX_PASSED_FDS],
                             struct worker_reply *reply)
{
	const bool is_there = process_is_there(request), is_map = request->sought == SOUGHT_JIT_MAP;
	int64_t last_write_ns = request->ended_ns ?: INT64_MAX;
	_cleanup_close_ int fd = -1;

	if (!is_there && fds[0] < 0)
		last_write_ns = MIN(last_write_ns, now_ns(CLOCK_REALTIME) - now_ns(CLOCK_MONOTONIC) +
		                                           (int64_t)request->note.time_ns + UNSEEN_LIFE_NS);
	(is_map ? find_jit_map : find_jitdump)(request, is_there, fds);
	if (fds[0] < 0)
		return 0;
	fd = describe(fds[1] < 0 ? -ENOENT : fds[1], request, TIE_WRITTEN, reply);
	/* What was written after the end is the work of the next process with that pid. */
	if (fd < 0 || reply->state.mtime_ns > last_write_ns)
		return 1;
	reply->proven = is_map ? jit_looks_like_map(fd) : jit_looks_like_dump(fd);
	return 2;
}

static size_t answer_for_debug_file(const struct file_request *request, int fds[MAX_PASSED_FDS],
                                    struct worker_reply *reply)
{
	_cleanup_close_ int found = find_debug_file(&request->note, fds[0]), fd = -1;

	if (found < 0)
		return 0;
	closep(&fds[0]);
	fds[0] = file_reopen_as_path(found);
	fd = describe(fds[0], request, TIE_BESIDE, reply);
	reply->proven = fd >= 0;
	return reply->proven;
}

int companion_serve(const struct file_request *request, int fds[MAX_PASSED_FDS])
{
	union {
		struct worker_reply reply;
		char room[sizeof(struct worker_reply) + PATH_SIZE];
	} buffer;
	struct worker_reply *reply = &buffer.reply;
	size_t n_fds;
	int r;

	*reply = (struct worker_reply){.result.reason = REASON_FILE_GONE};
	reply->path[0] = '\0';
	n_fds = (request->sought == SOUGHT_DEBUG_FILE ? answer_for_debug_file : answer_for_jit)(request, fds,
	                                                                                        reply);
	r = send_with_fds(STDIN_FILENO, reply, offsetof(struct worker_reply, path) + strlen(reply->path), fds,
	                  n_fds, 0);
	for (size_t i = 0; i < MAX_PASSED_FDS; i++)
		closep(&fds[i]);
	return r;
}
