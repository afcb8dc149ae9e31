/* SPDX-License-Identifier: GPL-2.0-only */
/* From a sighting to a reply on the socket, with real files, the real worker and the ledger's thread. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/ledger/methods.h"
#include "daemon/ledger/recovery.h"
#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "lib/varlink/call.h"
#include "tests/helpers/image.h"
#include "tests/unit/scratch.h"

#define QUEUE_SIZE 64
#define GONE_PID 0x7fffffff

static sd_event *event;
static struct recovery *recovery;
static struct id_result results[4 * QUEUE_SIZE]; /* by the key's recorder */
static size_t n_submitted, n_done;
static int sync_result;

static void on_done(void *userdata, const struct sighting_key *key, const struct id_result *result)
{
	results[key->recorder] = *result;
	n_done++;
}

static int on_sync(void *userdata)
{
	return sync_result;
}

static void start_with(const char *worker)
{
	struct recovery_config config = {
		.state_directory = ".",
		.max_bytes = 64 << 20,
		.max_age_days = 1,
		.queue_size = QUEUE_SIZE,
		.read_timeout_seconds = streq(worker, WORKER_PATH) ? 60 : 1,
		.worker_path = worker,
	};

	n_submitted = n_done = 0;
	sync_result = 0;
	recovery_free(TAKE_PTR(recovery));
	assert_int_equal(recovery_new(event, &config, &(struct recovery_hooks){on_done, on_sync}, &recovery),
	                 0);
}

static int set_up(void **state)
{
	if (enter_scratch(state) < 0 || sd_event_new(&event) < 0)
		return -1;
	start_with(WORKER_PATH);
	return 0;
}

static int tear_down(void **state)
{
	recovery_free(TAKE_PTR(recovery));
	sd_event_unref(event);
	return leave_scratch(state);
}

static void write_version(const char *name, uint8_t seed)
{
	_cleanup_close_ int fd = open(name, O_WRONLY | O_CREAT, 0600);

	image_write(fd, &(struct image){.id_size = 20, .seed = seed});
	usleep(25000); /* the next change gets another ctime */
}

/* What the kernel would say if a process that has since exited mapped the file now. */
static struct sighting_note sight(const char *name)
{
	_cleanup_close_ int fd = open(name, O_RDONLY);
	struct sighting_note note = {.time_ns = now_ns(CLOCK_MONOTONIC), .event_id = 7, .pid = GONE_PID};
	struct file_version *version = &note.key.version;
	struct file_state file;

	assert_int_equal(file_identify(fd, &file), 0);
	version->id = version->backing = file.id;
	version->ctime_ns = file.ctime_ns;
	note.mtime_ns = file.mtime_ns;
	note.size = file.size;
	assert_non_null(realpath(name, note.path));
	return note;
}

static size_t submit(struct sighting_note note)
{
	note.key.recorder = n_submitted++;
	recovery_submit(recovery, &note);
	return note.key.recorder;
}

static void wait_for_results(void)
{
	while (n_done < n_submitted)
		assert_true(sd_event_run(event, 60 * USEC_PER_SECOND) > 0);
}

static void assert_recovers(struct sighting_note note, uint8_t seed)
{
	const struct id_result *result = &results[submit(note)];

	wait_for_results();
	assert_string_equal(reason_name(result->reason), "page-not-cached");
	assert_true(is_image_id(result->id.bytes, result->id.size, seed));
}

static void assert_fails(struct sighting_note note, const char *reason)
{
	const struct id_result *result = &results[submit(note)];

	wait_for_results();
	assert_string_equal(reason_name(result->reason), reason);
	assert_int_equal(result->id.size, 0);
}

static json_object *call_as(uid_t uid, const char *parameters)
{
	struct varlink_service service = {1, {{&ledger_interface, recovery}}};
	struct varlink_call call = {.service = &service, .uid = uid};
	struct frame_buffer input = {};
	json_object *reply = NULL;
	char request[256];

	snprintf(request, sizeof(request),
	         "{\"method\":\"io.buildid.Ledger.ListSightings\",\"parameters\":%s}", parameters);
	assert_int_equal(frame_buffer_append(&input, request, strlen(request) + 1), 0);
	varlink_dispatch(&call, &input);
	while (call.open)
		assert_true(sd_event_run(event, 60 * USEC_PER_SECOND) > 0);
	assert_int_equal(frame_take(&call.output, VARLINK_PAGE_BYTES, &reply), 1);
	return reply;
}

static size_t count_in_reply(uid_t uid, const char *parameters, const char *text)
{
	_cleanup_json_ json_object *reply = call_as(uid, parameters);
	size_t n = 0;

	for (const char *at = json_format(reply); (at = strstr(at, text)); at++)
		n++;
	return n;
}

static void reads_by_path_after_the_process_is_gone(void **state)
{
	write_version("file", 1);
	assert_recovers(sight("file"), 1);
	assert_int_equal(
		count_in_reply(0, "{}", "\"0102030405060708090a0b0c0d0e0f1011121314\",\"proven\":true"), 1);
}

static void each_of_many_gets_its_own_id(void **state)
{
	write_version("even", 0);
	write_version("odd", 1);
	for (size_t i = 0; i < QUEUE_SIZE; i++)
		submit(sight(i % 2 ? "odd" : "even"));
	wait_for_results();
	for (size_t i = 0; i < QUEUE_SIZE; i++)
		assert_true(is_image_id(results[i].id.bytes, results[i].id.size, i % 2));
}

static void takes_no_other_file_for_it(void **state)
{
	struct sighting_note note;
	struct stat status;

	write_version("file", 1);
	note = sight("file");
	assert_int_equal(stat("file", &status), 0);

	/* As `cp -p` of a reproducible build: only the ctime tells. */
	write_version("file", 2);
	assert_int_equal(utimensat(AT_FDCWD, "file", (struct timespec[]){status.st_atim, status.st_mtim}, 0),
	                 0);
	assert_fails(note, "file-gone");

	assert_int_equal(unlink("file"), 0);
	assert_fails(note, "file-gone");
	write_version("file", 3);
	assert_fails(note, "file-gone");
	assert_int_equal(unlink("file") ?: mkfifo("file", 0600), 0);
	assert_fails(note, "file-gone");
}

static void reads_an_unlinked_file_through_its_mapping(void **state)
{
	_cleanup_close_ int fd = -1;
	struct sighting_note note;
	char link[64];
	void *address;

	write_version("file", 1);
	note = sight("file");
	fd = open("file", O_RDONLY);
	address = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	note.pid = getpid();
	note.start = (uintptr_t)address;
	note.end = note.start + sysconf(_SC_PAGESIZE);
	assert_int_equal(unlink("file"), 0);

	snprintf(link, sizeof(link), "/proc/self/map_files/%llx-%llx", note.start, note.end);
	if (access(link, F_OK) < 0)
		skip(); /* needs CAP_CHECKPOINT_RESTORE */
	assert_recovers(note, 1);
	munmap(address, 1);
}

static void a_file_mapped_as_it_was_written_is_not_proven(void **state)
{
	struct sighting_note note;

	write_version("file", 1);
	note = sight("file");
	note.time_ns = note.key.version.ctime_ns - now_ns(CLOCK_REALTIME) + now_ns(CLOCK_MONOTONIC);
	assert_recovers(note, 1);
	assert_int_equal(count_in_reply(0, "{}", "\"proven\":false"), 1);
}

static void reads_a_version_on_a_disk_once(void **state)
{
	struct sighting_note note;

	write_version("file", 1);
	note = sight("file");
	note.key.version.backing.device = UINT32_MAX;
	note.key.version.disk_sequence = 1;
	assert_recovers(note, 1);
	assert_int_equal(unlink("file"), 0);
	note.time_ns = now_ns(CLOCK_MONOTONIC);
	assert_recovers(note, 1);
	note.key.version.disk_sequence = 2;
	assert_fails(note, "file-gone");
}

static void an_answer_waits_for_the_read_and_keeps_to_its_user(void **state)
{
	struct sighting_note note;

	write_version("file", 1);
	note = sight("file");
	note.key.uid = 1000;
	submit(note);
	assert_int_equal(count_in_reply(1000, "{\"first_event\":7,\"last_event\":7}", "\"proven\":true"), 1);
	assert_int_equal(count_in_reply(1000, "{\"first_event\":8}", "\"inode\""), 0);
	assert_int_equal(count_in_reply(1001, "{}", "\"inode\""), 0);
	assert_int_equal(count_in_reply(1001, "{\"after\":\"7.0\"}", "\"inode\""), 0);
	assert_int_equal(count_in_reply(0, "{}", "\"inode\""), 1);
}

static void refuses_bad_parameters(void **state)
{
	static const char *const cases[] = {
		"{\"path\":\"/etc/passwd\"}",
		"{\"first_event\":-1}",
		"{\"last_event\":18446744073709551615}",
		"{\"after\":1}",
		"{\"after\":\"1\"}",
		"{\"after\":\"1.x\"}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(count_in_reply(0, cases[i], "InvalidParameter"), 1);
}

static void pages_through_more_than_the_backlog_holds(void **state)
{
	char parameters[64] = "{}";
	size_t stored = 0;

	for (uint64_t i = 1; i <= 5000; i++) {
		recovery_seen(recovery, &(struct sighting_key){.version.id.inode = i},
		              &(struct sighting_counts){.missing = 1}, &(struct id_result){});
		/* Lets the thread catch up, however slow the disk is. */
		if (i % 1000 == 0)
			json_object_put(call_as(0, "{}"));
	}
	for (;;) {
		_cleanup_json_ json_object *reply = call_as(0, parameters);
		json_object *page = json_object_object_get(reply, "parameters");
		const char *next;

		stored += json_object_array_length(json_object_object_get(page, "sightings"));
		if (json_get_string(page, "next", &next) < 0)
			break;
		snprintf(parameters, sizeof(parameters), "{\"after\":\"%s\"}", next);
	}
	assert_int_equal(stored, 5000);
}

static void count_complete_spans(void *count, const struct ledger_query *query, int error,
                                 const struct ledger_page *page)
{
	*(int *)count = 0;
	for (size_t i = 0; i < page->n_rows; i++)
		*(int *)count += page->spans[i].complete;
}

static void a_failed_sync_vouches_for_nothing(void **state)
{
	for (int works = 0; works <= 1; works++) {
		int count = -1;

		sync_result = works ? 0 : -EIO;
		recovery_ask(recovery, &(struct ledger_query){.list = LEDGER_SPANS}, true,
		             count_complete_spans, &count);
		while (count < 0)
			assert_true(sd_event_run(event, 60 * USEC_PER_SECOND) > 0);
		assert_int_equal(count, works);
	}
}

static void start_with_script(const char *line)
{
	_cleanup_close_ int fd = open("worker", O_WRONLY | O_CREAT | O_TRUNC, 0700);

	dprintf(fd, "#!/bin/sh\n%s\n", line);
	close(TAKE_FD(fd));
	start_with("./worker");
}

static void the_queue_is_bounded_and_a_hang_ends(void **state)
{
	struct sighting_note note = {.key.uid = 1000, .path = "/hangs"};
	size_t other;

	start_with_script("exec sleep 60");
	for (size_t i = 0; i < 2 * QUEUE_SIZE; i++)
		submit(note);
	/* The user's flood has left the rest of the queue to the others. */
	assert_int_equal(n_submitted - n_done, QUEUE_SIZE / 2 + 1);
	note.key.uid = 0;
	other = submit(note);
	for (size_t i = 0; i < QUEUE_SIZE; i++)
		submit(note);
	assert_int_equal(n_submitted - n_done, QUEUE_SIZE);

	wait_for_results();
	assert_string_equal(reason_name(results[other].reason), "unreadable");
	assert_string_equal(reason_name(results[n_submitted - 1].reason), "unknown");
	assert_logged("ran out of time while reading /hangs");
}

static void a_broken_worker_gives_no_id(void **state)
{
	static const char *const scripts[] = {"exit 1", "printf xx >&0; sleep 1",
	                                      "printf %023d 0 >&0; sleep 1"};

	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
		start_with_script(scripts[i]);
		assert_fails((struct sighting_note){}, "unreadable");
	}
	start_with("./absent");
	assert_fails((struct sighting_note){}, "unreadable");
	assert_logged("Cannot start ./absent");
}

#define recovery_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		recovery_test(reads_by_path_after_the_process_is_gone),
		recovery_test(each_of_many_gets_its_own_id),
		recovery_test(takes_no_other_file_for_it),
		recovery_test(reads_an_unlinked_file_through_its_mapping),
		recovery_test(a_file_mapped_as_it_was_written_is_not_proven),
		recovery_test(reads_a_version_on_a_disk_once),
		recovery_test(an_answer_waits_for_the_read_and_keeps_to_its_user),
		recovery_test(refuses_bad_parameters),
		recovery_test(pages_through_more_than_the_backlog_holds),
		recovery_test(a_failed_sync_vouches_for_nothing),
		recovery_test(the_queue_is_bounded_and_a_hang_ends),
		recovery_test(a_broken_worker_gives_no_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
