/* SPDX-License-Identifier: GPL-2.0-only */
/* Exact totals under load. --scale 100 gives the sizes that docs/performance.md states. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "include/protocol.h"
#include "tests/bpf/service/service.h"

#define PARALLEL_RECORDERS 8

/* An idle worker may end at any moment. */
#define FOR_EACH_PROCESS(command) "for pid in $(cat " UNIT_CGROUP "/cgroup.procs); do " command " || :; done"

static struct {
	double seconds;
	uint64_t cpu_usec;
} start;

static uint64_t service_cpu_usec(void)
{
	return shell_number("sed -n 's/^usage_usec //p' " UNIT_CGROUP "/cpu.stat");
}

static void begin(void)
{
	/* Resets the peak, which would be that of loading the kernel's BTF. */
	shell_run(FOR_EACH_PROCESS("echo 5 >/proc/$pid/clear_refs"));
	start.cpu_usec = service_cpu_usec();
	start.seconds = seconds_now();
}

/* In the form that load.bench reads. */
static void report(const char *name, unsigned int size)
{
	double seconds = seconds_now() - start.seconds;
	uint64_t peak_kib = shell_number(
		FOR_EACH_PROCESS("cat /proc/$pid/status") " | "
							  "awk '/^VmHWM:/ { sum += $2 } END { print sum }'");
	uint64_t own_peak_kib =
		shell_number("awk '/^VmHWM:/ { print $2 }' "
	                     "/proc/$(systemctl show -P MainPID buildid-statd.service)/status");

	note("load: %-10s %9u %9.1f %11.2f %9.1f %12.1f %9" PRIu64, name, size, seconds,
	     (double)(service_cpu_usec() - start.cpu_usec) / 1e6, (double)own_peak_kib / 1024,
	     (double)peak_kib / 1024,
	     daemon_number(service, "totals", "dropped") - service->dropped_baseline);
}

SUBTEST(load, faults)
{
	const unsigned int size = scaled(10000), processes = 2;
	int fd = empty_file();

	begin();
	watch_descendants(LARGE_RING);
	crowd_run((struct crowd){processes, 1, size / processes, &fd, 1});
	expect_in_rings(size, size, size);
	verify_open_and_closed();
	report("faults", size);
}

SUBTEST(load, clients)
{
	const unsigned int size = MAX(scaled(5), 50);
	_cleanup_free_ struct varlink_client **clients = calloc(size, sizeof(struct varlink_client *));
	int fd = empty_file();

	check(clients);
	allow_open_files(size);
	watch_self(tracker_attr(), ROOMY_RING);
	begin();

	/* Every other client watches. The rest all ask at once, after each fault. */
	for (unsigned int i = 0; i < size; i++)
		clients[i] = i % 2 ? service_watch() : service_connect();
	for (unsigned int round = 1; round <= 3; round++) {
		map_code(fd, 1);
		for (unsigned int i = 0; i < size; i += 2)
			check_equal(-varlink_send(clients[i], STATS_INTERFACE ".GetStatus", NULL, false), 0);
		for (unsigned int i = 0; i < size; i++) {
			_cleanup_json_ json_object *reply = NULL;

			check_equal(varlink_receive(clients[i], REPLY_TIMEOUT_MS, &reply), i % 2);
			if (i % 2)
				check_equal(number_of(member(reply, "record", json_type_object), "pid"),
				            getpid());
			else
				check_equal(number_of(member(reply, "totals", json_type_object), "faults"),
				            service->baseline.faults + round);
		}
	}
	expect_in_rings(3, 3, 3);
	report("clients", size);
}

static int open_numbered(unsigned int number, int flags)
{
	char name[32];

	snprintf(name, sizeof(name), "cold-%u", number);
	return must(open(name, flags | O_CLOEXEC, 0755));
}

/* Real ELF files, so that the daemon has each of them read. */
static void make_cold_files(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		_cleanup_close_ int fd = open_numbered(i, O_WRONLY | O_CREAT);

		write_content(fd, ELF_WITH_ID);
	}
	sync();
	for (unsigned int i = 0; i < count; i++) {
		_cleanup_close_ int fd = open_numbered(i, O_RDONLY);

		check_equal(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
	}
}

SUBTEST(load, files)
{
	const unsigned int size = scaled(1000);
	_cleanup_json_ json_object *rows = NULL;

	allow(ALLOW_DROPPED);
	make_cold_files(size);
	watch_self(tracker_attr(), ROOMY_RING);
	begin();
	for (unsigned int i = 0; i < size; i++) {
		_cleanup_close_ int fd = open_numbered(i, O_RDONLY);

		map_code(fd, 1);
		events_drain();
	}
	expect_in_rings(size, size, size);
	verify_open_and_closed();

	/* Each record is either in a row or owned up to. */
	rows = daemon_list(service, "ListFiles", "files", 0);
	check_equal(sum_of(rows, "missing") + daemon_number(service, "dropped", "files") +
	                    daemon_number(service, "dropped", "evicted"),
	            service->baseline.missing + size);
	report("files", size);
}

/* The events watch another process, since each ring's own mapping is offered to all of the opener's events.
 */
SUBTEST(load, events)
{
	const unsigned int size = scaled(200);
	int fd = empty_file();
	pid_t mapper = fork_child();

	if (mapper == 0) {
		must(raise(SIGSTOP));
		map_code(fd, 2);
		_exit(EXIT_SUCCESS);
	}
	must(waitpid(mapper, NULL, WUNTRACED));
	allow_open_files(size);

	begin();
	for (unsigned int i = 0; i < size; i++)
		event_open(tracker_attr(), mapper, ANY_CPU, TINY_RING);
	must(kill(mapper, SIGCONT));
	wait_for_success(mapper);
	expect_in_rings(2 * size, 2 * size, 2 * size);
	check_equal(daemon_number(service, NULL, "open_events"), size);
	allow(ALLOW_DROPPED); /* rows of earlier subtests may have to make room */
	verify();

	allow(ALLOW_ABSENT_EVENTS);
	events_close();
	verify();
	check_equal(daemon_number(service, NULL, "open_events"), 0);
	report("events", size);
}

SUBTEST(load, recorders)
{
	const unsigned int size = scaled(100);
	const int files[] = {warm_file(ELF_WITH_ID), empty_file()};
	struct counts *truth = shared_memory(sizeof(*truth));
	_cleanup_json_ json_object *rows = NULL;
	pid_t pids[PARALLEL_RECORDERS];
	uint64_t listed = 0;

	allow(ALLOW_DROPPED);
	begin();
	for (unsigned int i = 0; i < size + PARALLEL_RECORDERS; i++) {
		if (i >= PARALLEL_RECORDERS)
			wait_for_success(pids[i % PARALLEL_RECORDERS]);
		if (i < size)
			pids[i % PARALLEL_RECORDERS] =
				start_recorder("brief", 0, files, ARRAY_SIZE(files), truth);
	}
	check_equal(truth->faults, size);
	verify_totals(service, *truth);
	check_equal(daemon_number(service, NULL, "open_events"), 0);

	rows = daemon_list(service, "ListEvents", "events", 0);
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		json_object *row = json_object_array_get_idx(rows, i);

		if (!streq(string_of(row, "comm"), "brief"))
			continue;
		check_equal(number_of(row, "mmaps"), 2);
		check_equal(number_of(row, "faults"), 1);
		listed++;
	}
	check(listed > 0 &&
	      listed + daemon_number(service, "totals", "dropped") - service->dropped_baseline >= size);
	report("recorders", size);
}
