/* SPDX-License-Identifier: GPL-2.0-only */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/fileid/in-root.h"
#include "lib/fileid/jit-files.h"
#include "lib/fileid/live.h"
#include "tests/unit/scratch.h"

static void *sleep_long(void *unused)
{
	sleep(100);
	_exit(0);
}

static bool is_zombie(pid_t pid)
{
	_cleanup_fclose_ FILE *file = NULL;
	char path[32], state = 0;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "re");
	return file && fscanf(file, "%*d %*s %c", &state) == 1 && state == 'Z';
}

static void a_process_is_reached_after_its_first_thread(void **state)
{
	const uintptr_t code = (uintptr_t)sleep_long;
	_cleanup_(live_process_done) struct live_process process = {};
	_cleanup_file_ struct open_file file = {.fd = -1};
	_cleanup_close_ int tmp = -1;
	struct proc_mapping mapping;
	struct stat ours;
	pid_t pid = fork();

	if (pid == 0) {
		pthread_t thread;

		pthread_create(&thread, NULL, sleep_long, NULL);
		syscall(SYS_exit, 0);
	}
	while (!is_zombie(pid))
		usleep(1000);

	assert_int_equal(stat("/proc/self/exe", &ours), 0);
	assert_int_equal(proc_find_address(pid, code, &mapping), 0);
	assert_int_equal(live_open(&process,
	                           &(struct live_record){.pid = pid,
	                                                 .address = code,
	                                                 .file = mapping.file,
	                                                 .path = "/gone",
	                                                 .mapped_ns = now_ns(CLOCK_REALTIME)},
	                           &file),
	                 REASON_NONE);
	assert_int_equal(file.state.stat_inode, ours.st_ino);
	tmp = jit_open_tmp(pid);
	assert_true(tmp >= 0);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static int try_map(const struct jit_process *process)
{
	_cleanup_close_ int fd = jit_open_map(AT_FDCWD, process);

	return fd < 0 ? fd : jit_looks_like_map(fd);
}

static void a_map_belongs_to_one_process(void **state)
{
	_cleanup_close_ int fd = -1;
	struct jit_process process;
	char name[32];

	assert_int_equal(jit_process_read(getpid(), &process), 0);
	assert_int_equal(process.inner_pid, getpid());
	assert_int_equal(process.uid, geteuid());
	snprintf(name, sizeof(name), "perf-%d.map", getpid());
	assert_int_equal(try_map(&process), -ENOENT);

	fd = creat("map", 0600);
	dprintf(fd, "7f00 1a function\n");
	assert_int_equal(symlink("map", name), 0);
	assert_int_equal(try_map(&process), -EBADFD);
	assert_int_equal(rename("map", name), 0);
	assert_int_equal(try_map(&process), true);

	assert_int_equal(futimens(fd, (struct timespec[]){{}, {process.start_ns / NS_PER_SECOND - 1}}), 0);
	assert_int_equal(try_map(&process), -ESTALE);
	assert_int_equal(pwrite(fd, "root:", 5, 0), 5);
	assert_int_equal(try_map(&process), false);

	if (geteuid() == 0)
		assert_int_equal(fchown(fd, 2, 2), 0);
	process.uid++;
	assert_int_equal(try_map(&process), -EPERM);
}

static void a_jitdump_is_known_by_its_name(void **state)
{
	assert_true(jit_path_is_dump("/a/jit-12.dump"));
	assert_true(jit_path_is_dump("/jit-12.dump (deleted)"));
	assert_false(jit_path_is_dump("/jit-12.dump/a"));
	assert_false(jit_path_is_dump("/jit-12.dumper"));
	assert_false(jit_path_is_dump("/jit-.dump"));
	assert_false(jit_path_is_dump(""));
}

static int inode_in_root(int root_fd, const char *path, enum path_links links)
{
	_cleanup_close_ int fd = path_open_in_root(root_fd, path, links);
	struct stat status;

	return fd < 0 ? fd : fstat(fd, &status) < 0 ? -errno : (int)(status.st_ino & INT_MAX);
}

static void no_path_leaves_its_root(void **state)
{
	_cleanup_close_ int root = -1;
	struct stat status;
	int inside;

	/* NOLINTNEXTLINE(cert-env33-c) */
	assert_int_equal(
		system("mkdir -p root/a/b && touch file root/file && cd root/a && ln -s /file absolute && "
	               "ln -s ../../../file up && ln -s /a/b dir && ln -s loop loop"),
		0);
	root = open("root", O_PATH);
	assert_int_equal(stat("root/file", &status), 0);
	inside = (int)(status.st_ino & INT_MAX);
	assert_int_equal(inode_in_root(root, "/../file", LINKS_REFUSED), inside);
	assert_int_equal(inode_in_root(root, "/a/absolute", LINKS_FOLLOWED), inside);
	assert_int_equal(inode_in_root(root, "/a/./up", LINKS_FOLLOWED), inside);
	assert_int_equal(inode_in_root(root, "/a/dir//../../file", LINKS_FOLLOWED), inside);
	assert_int_equal(inode_in_root(root, "/a/loop", LINKS_FOLLOWED), -ELOOP);
	assert_int_equal(inode_in_root(root, "/a/up", LINKS_REFUSED), -ELOOP);
	assert_int_equal(inode_in_root(root, "/a/dir/x", LINKS_REFUSED), -ELOOP);
	assert_int_equal(inode_in_root(root, "/a/none", LINKS_FOLLOWED), -ENOENT);
	assert_int_equal(inode_in_root(root, "/file/x", LINKS_FOLLOWED), -ENOTDIR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_is_reached_after_its_first_thread),
		scratch_test(a_map_belongs_to_one_process),
		scratch_test(no_path_leaves_its_root),
		scratch_test(a_jitdump_is_known_by_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
