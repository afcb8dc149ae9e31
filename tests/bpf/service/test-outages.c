/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording goes on while the daemon, or something it needs, is away. */
#include <bpf/bpf.h>
#include <signal.h>
#include <sys/wait.h>

#include "lib/varlink/address.h"
#include "tests/bpf/service/service.h"

#define PAUSE_USEC 40000

struct recording {
	int fd;
	struct event *tracker, *sampler;
};

static struct recording start_recording(void)
{
	struct recording recording = {.fd = empty_file()};

	recording.tracker = watch_self(tracker_attr(), ROOMY_RING);
	recording.sampler = watch_self(page_fault_sampler_attr(), TINY_RING);
	return recording;
}

/* Faults on an old and a new file, lost samples, and an event that comes and goes. */
static void record_a_little(const struct recording *recording)
{
	struct event *brief = watch_self(tracker_attr(), TINY_RING);
	_cleanup_close_ int new_file = empty_file();

	map_code(recording->fd, 2);
	map_code(new_file, 1);
	event_close(brief);
	touch_new_pages(getpagesize() / 64);
	event_drain(recording->tracker);
}

static void verify_files(void)
{
	_cleanup_json_ json_object *rows = daemon_list(service, "ListFiles", "files", getpid());

	check_equal(sum_of(rows, "faults"), events_settle().faults);
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		string_of(json_object_array_get_idx(rows, i), "path");
}

static void record_across(const char *command)
{
	const struct recording recording = start_recording();
	uint64_t since = daemon_number(service, NULL, "since_usec");
	pid_t old_pid = service_pid(), child;
	int status;

	record_a_little(&recording);
	check_equal(daemon_number(service, NULL, "open_events"), 2);

	child = fork_child();
	if (child == 0) {
		closefrom(STDERR_FILENO + 1);
		shell_run("pid=%d; %s", old_pid, command);
		_exit(EXIT_SUCCESS);
	}
	do {
		usleep(PAUSE_USEC);
		record_a_little(&recording);
	} while (must(waitpid(child, &status, WNOHANG)) == 0);
	check_equal(status, 0);

	record_a_little(&recording);
	check(events_settle().lost > 0);
	verify();
	verify_files();
	check(service_pid() != old_pid);
	check_equal(daemon_number(service, NULL, "since_usec"), since);
}

SUBTEST(outage, restart)
{
	record_across("systemctl restart " UNIT);
}

SUBTEST(outage, killed)
{
	record_across("kill -KILL $pid; while [ -e /proc/$pid ]; do sleep 0.1; done; buildidctl status");
}

/* The daemon dies with notifications that it never read. */
SUBTEST(outage, killed_while_behind)
{
	record_across(
		"kill -STOP $pid; sleep 0.5; kill -KILL $pid; while [ -e /proc/$pid ]; do sleep 0.1; done; "
		"buildidctl status");
}

SUBTEST(outage, stopped_by_signal)
{
	const struct recording recording = start_recording();
	pid_t pid = service_pid();

	must(kill(pid, SIGSTOP));
	for (int i = 0; i < 20; i++)
		record_a_little(&recording);
	must(kill(pid, SIGCONT));
	verify_files();
}

static void fill_journal_socket(void)
{
	static const char entry[] = "MESSAGE=filler\nPRIORITY=7\n";
	struct sockaddr_un address;
	unsigned int sent;

	/* A sender's own buffer may fill first, so go on until a new socket cannot send either. */
	check_equal(unix_address("/run/systemd/journal/socket", &address), 0);
	do {
		_cleanup_close_ int fd = must(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

		for (sent = 0;
		     sendto(fd, entry, strlen(entry), 0, (struct sockaddr *)&address, sizeof(address)) > 0;)
			sent++;
		check_equal(errno, EAGAIN);
	} while (sent > 0);
}

/* The daemon has entries to write and nowhere to put them, and must answer all the same. */
SUBTEST(outage, journald_stopped)
{
	pid_t journald = (pid_t)shell_number("systemctl show -P MainPID systemd-journald"), child;
	const struct recording recording = start_recording();
	pid_t pid = service_pid();
	struct counts recorded;
	int status;

	check(journald > 1);
	must(kill(journald, SIGSTOP));
	fill_journal_socket();
	for (int i = 0; i < 20; i++)
		record_a_little(&recording);
	recorded = events_settle();

	/* A child asks, so that journald goes on whatever the answer. */
	child = fork_child();
	if (child == 0) {
		alarm(30);
		verify_totals(service, recorded);
		_exit(EXIT_SUCCESS);
	}
	must(waitpid(child, &status, 0));
	must(kill(journald, SIGCONT));
	check_equal(status, 0);
	verify_files();
	check_equal(service_pid(), pid);
}

struct objects {
	uint32_t ids[64];
	size_t count;
};

static void remember(uint32_t id, void *userdata)
{
	struct objects *objects = userdata;

	check(objects->count < ARRAY_SIZE(objects->ids));
	objects->ids[objects->count++] = id;
}

struct attachment {
	struct objects links, maps;
};

static struct attachment current_attachment(void)
{
	struct attachment attachment = {};
	pid_t pid = service_pid();

	for_each_bpf_id(pid, "link_id", remember, &attachment.links);
	for_each_bpf_id(pid, "map_id", remember, &attachment.maps);
	check(attachment.links.count > 0 && attachment.maps.count > 0);
	return attachment;
}

/* The kernel frees them a grace period after their last descriptor is closed. */
static void wait_until_freed(const struct objects *objects, int (*get_next_id)(uint32_t, uint32_t *))
{
	double deadline = seconds_now() + 30;
	uint32_t next;

	for (size_t i = 0; i < objects->count; i++)
		while (get_next_id(objects->ids[i] - 1, &next) == 0 && next == objects->ids[i]) {
			if (seconds_now() > deadline)
				fail("BPF object %u is still there", next);
			usleep(PAUSE_USEC);
		}
}

static void wait_until_detached(const struct attachment *attachment)
{
	wait_until_freed(&attachment->links, bpf_link_get_next_id);
	wait_until_freed(&attachment->maps, bpf_map_get_next_id);
}

SUBTEST(outage, another_layout)
{
	const struct attachment old = current_attachment();
	struct event *event = watch_self(tracker_attr(), ROOMY_RING);
	_cleanup_free_ char *journal = NULL;
	int fd = empty_file();

	map_code(fd, 2);
	verify();
	journal_mark();
	/* The hook for stacks does not depend on that size, so it goes only when it is turned off. */
	service_restart_with("--max-files=1000 --stacks=no");
	wait_until_detached(&old);

	event_forget_mmaps(event);
	*service = (struct daemon){.source = service->source, .socket = service->socket};
	map_code(fd, 3);
	expect_in_rings(3, 3, 3);

	journal = journal_since_mark();
	if (!strstr(journal, "layout"))
		fail("The journal does not tell of the new layout: %s", journal);
}

SUBTEST(shutdown, leaves_nothing_attached)
{
	const struct attachment attachment = current_attachment();

	shell_run("systemctl stop " UNIT " 2>&1");
	wait_until_detached(&attachment);
}
