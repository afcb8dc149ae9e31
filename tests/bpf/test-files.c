/* SPDX-License-Identifier: GPL-2.0-only */
/* What the daemon learns about a file without an ID. */
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "tests/bpf/rig/rig.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

static void check_identity(json_object *row, int fd)
{
	_cleanup_free_ char *device = NULL;
	long generation = 0;
	struct stat st;

	must(fstat(fd, &st));
	must(ioctl(fd, FS_IOC_GETVERSION, &generation));
	must(asprintf(&device, "%u:%u", major(st.st_dev), minor(st.st_dev)));
	check_string(string_of(row, "device"), device);
	check_equal(number_of(row, "inode"), st.st_ino);
	check_equal(number_of(row, "generation"), (uint32_t)generation);
	check_equal(number_of(row, "ctime_ns"), st.st_ctim.tv_sec * 1000000000ULL + st.st_ctim.tv_nsec);
}

SUBTEST(file, details)
{
	int cold = cold_file(ELF_WITH_ID), text = warm_file(NOT_ELF), warm = warm_file(ELF_WITH_ID);
	_cleanup_free_ char *cold_path = path_of(cold), *text_path = path_of(text), *cgroup = NULL;
	pid_t mapper;

	must(asprintf(&cgroup, "/selftests-%d/inner", getpid()));
	shell_run("mkdir -p " CGROUP_ROOT "%s", cgroup);
	mapper = fork_child();
	if (mapper == 0) {
		shell_run("echo %d >" CGROUP_ROOT "%s/cgroup.procs", getpid(), cgroup);
		must(prctl(PR_SET_NAME, "mapper"));
		must(raise(SIGSTOP));
		map_code(cold, 3);
		map_code(text, 2);
		map_code(warm, 1);
		_exit(EXIT_SUCCESS);
	}
	must(waitpid(mapper, NULL, WUNTRACED));
	event_open(tracker_attr(), mapper, ANY_CPU, ROOMY_RING);
	must(kill(mapper, SIGCONT));
	wait_for_success(mapper);
	expect_in_rings(6, 3, 5);

	/* The process and its cgroup are gone before the daemons hear of them. */
	shell_run("cd " CGROUP_ROOT " && rmdir -p %s", cgroup + 1);
	FOREACH_DAEMON(daemon) {
		_cleanup_json_ json_object *rows = daemon_list(daemon, "ListFiles", "files", mapper);
		json_object *row = find_row(rows, "path", cold_path);

		check_equal(json_object_array_length(rows), 2);
		check_equal(number_of(row, "faults"), 3);
		check_equal(number_of(row, "missing"), 3);
		check_equal(number_of(row, "pid"), mapper);
		check_string(string_of(row, "comm"), "mapper");
		check_string(string_of(row, "cgroup"), cgroup);
		check_identity(row, cold);

		row = find_row(rows, "path", text_path);
		check_equal(number_of(row, "faults"), 0);
		check_equal(number_of(row, "missing"), 2);
		check_identity(row, text);
	}
}

static void expect_file(const char *path, uint64_t faults)
{
	FOREACH_DAEMON(daemon) {
		_cleanup_json_ json_object *rows = daemon_list(daemon, "ListFiles", "files", getpid());

		if (!find_row(rows, "path", path))
			fail("%s: no file %s in %s", daemon->source, path, json_format(rows));
		check_equal(number_of(find_row(rows, "path", path), "faults"), faults);
	}
}

SUBTEST(file, deleted)
{
	int fd = cold_file(ELF_WITH_ID);
	_cleanup_free_ char *path = path_of(fd), *shown = NULL;

	must(unlink(path));
	watch_self(tracker_attr(), ROOMY_RING);
	map_code(fd, 2);
	must(asprintf(&shown, "%s (deleted)", path));
	expect_file(shown, 2);
}

SUBTEST(file, unsafe_name)
{
	_cleanup_free_ char *directory = get_current_dir_name(), *shown = NULL;

	watch_self(tracker_attr(), ROOMY_RING);
	map_code(must(open("a\n\033[2J\xff\\", O_RDONLY | O_CREAT | O_CLOEXEC, 0644)), 1);
	must(asprintf(&shown, "%s/a\\x0a\\x1b[2J\\xff\\\\", directory));
	expect_file(shown, 1);
}

static void enter_long_path(void)
{
	char name[241] = {};

	memset(name, 'd', sizeof(name) - 1);
	for (int depth = 0; depth < 16; depth++) {
		must(mkdir(name, 0755));
		must(chdir(name));
	}
}

SUBTEST(file, long_path)
{
	_cleanup_free_ char *path = NULL;
	int fd;

	enter_long_path();
	fd = empty_file();
	path = path_of(fd);
	watch_self(tracker_attr(), ROOMY_RING);
	map_code(fd, 2);
	expect_file(path, 2);
}

static uint64_t notified_bytes(void)
{
	uint64_t bytes = 0;

	FOREACH_DAEMON(daemon)
		bytes += ring_buffers_of(daemon->pid).written;
	return bytes;
}

SUBTEST(file, one_notification_a_version)
{
	int fd = cold_file(ELF_WITH_ID);
	uint64_t before;

	watch_self(tracker_attr(), ROOMY_RING);
	before = notified_bytes();
	map_code(fd, 1);
	check(notified_bytes() > before);

	before = notified_bytes();
	for (int cpu = 0; cpu < cpu_count(); cpu++) {
		pin_to_cpu(cpu);
		map_code(fd, 10);
	}
	check_equal(notified_bytes(), before);

	/* The same inode with new content. The wait lets the clock behind ctime tick. */
	usleep(20000);
	write_content(fd, ELF_WITH_ID);
	evict(fd);
	map_code(fd, 2);
	check(notified_bytes() > before);

	FOREACH_DAEMON(daemon) {
		_cleanup_json_ json_object *rows = daemon_list(daemon, "ListFiles", "files", getpid());

		check_equal(json_object_array_length(rows), 2);
		check_identity(find_row(rows, "faults", "2"), fd);
		check_equal(sum_of(rows, "faults"), 3 + 10 * cpu_count());
	}
}

/* The hook has a shortcut for a file that it has just counted on that CPU. */
SUBTEST(file, repeated_from_another_cgroup)
{
	_cleanup_free_ char *cgroup = NULL;
	int fd = empty_file();

	must(asprintf(&cgroup, "/selftests-%d", getpid()));
	shell_run("mkdir " CGROUP_ROOT "%s", cgroup);
	pin_to_cpu(0);
	watch_self(tracker_attr(), ROOMY_RING);
	map_code(fd, 3);
	shell_run("echo %d >" CGROUP_ROOT "%s/cgroup.procs", getpid(), cgroup);
	map_code(fd, 5);
	shell_run("echo %d >" CGROUP_ROOT "/cgroup.procs", getpid());
	shell_run("rmdir " CGROUP_ROOT "%s", cgroup);

	FOREACH_DAEMON(daemon) {
		_cleanup_json_ json_object *rows = daemon_list(daemon, "ListCgroups", "cgroups", 0);

		check_equal(number_of(find_row(rows, "path", cgroup), "faults"), 5);
	}
}

/* Long paths fill the queue of a paused daemon. The counts do not depend on it. */
SUBTEST(file, notifications_overflow)
{
	unsigned int files = (unsigned int)(ring_buffers_of(daemons[0].pid).largest / 3500) + 1;

	enter_long_path();
	watch_self(tracker_attr(), ROOMY_RING);
	for (unsigned int i = 0; i < files; i++) {
		_cleanup_close_ int fd = empty_file();

		map_code(fd, 1);
		events_drain();
	}
	expect_in_rings(files, files, files);

	allow(ALLOW_DROPPED);
	FOREACH_DAEMON(daemon) {
		check(daemon_number(daemon, "dropped", "notifications") > 0);
		check(daemon_number(daemon, "totals", "dropped") > daemon->dropped_baseline);
	}
}
