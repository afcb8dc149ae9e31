/* SPDX-License-Identifier: GPL-2.0-only */
/* From a sighting to the client's descriptor, with real files, the real workers and a real socket. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "daemon/vault/methods.h"
#include "include/vault-worker.h"
#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "lib/varlink/address.h"
#include "lib/vault/client.h"
#include "tests/helpers/image.h"
#include "tests/unit/scratch.h"

#define GONE_PID 0x7fffffff
#define EVENT 7

static sd_event *event;
static struct vault *vault;
static struct varlink_server *server;

static void on_sync(void *userdata)
{
}

static void open_event(uint64_t id)
{
	vault_event_opened(vault, &(struct vault_event_note){.id = id, .recorder = id, .uid = getuid()});
}

static void start_with(const char *worker)
{
	const struct varlink_limits limits = {16, 16, 60 * USEC_PER_SECOND};
	const struct vault_config config = {
		.state_directory = ".",
		.worker_path = worker,
		.max_bytes = 64 << 20,
		.max_age_days = 1,
		.keep_free.bytes = 1,
		.read_timeout_seconds = 60,
		.running_program = -1,
		.backlog = -1,
		.descriptors = 512,
		.sync = on_sync,
	};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	varlink_server_free(TAKE_PTR(server));
	vault_free(TAKE_PTR(vault));
	unlink("socket");
	assert_int_equal(unix_address("socket", &address), 0);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(fd, 4), 0);
	assert_int_equal(vault_new(event, &config, &vault), 0);
	assert_int_equal(varlink_server_new(event, fd, &limits, &server), 0);
	assert_int_equal(varlink_server_add(server, &vault_interface, vault), 0);
	open_event(EVENT);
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
	varlink_server_free(TAKE_PTR(server));
	vault_free(TAKE_PTR(vault));
	sd_event_unref(event);
	return leave_scratch(state);
}

static struct build_id id_of(uint8_t seed)
{
	struct build_id id = {.size = BUILD_ID_MAX};

	for (uint8_t i = 0; i < id.size; i++)
		id.bytes[i] = seed + i;
	return id;
}

/* A seed of 0 gives a file without an ID. `tail` ends the file, and tells its contents apart. */
static void write_file(const char *name, uint8_t seed, off_t size, char tail)
{
	_cleanup_close_ int fd = open(name, O_WRONLY | O_CREAT, 0600);

	image_write(fd, &(struct image){
				.id_size = seed ? BUILD_ID_MAX : 0, .code_size = (size_t)size, .seed = seed});
	assert_int_equal(pwrite(fd, &tail, 1, size - 1), 1);
	usleep(25000); /* the next change gets another ctime */
}

/* What the kernel would say if a process that has since exited mapped the file now. */
static struct sighting_note sight(const char *name)
{
	_cleanup_close_ int fd = open(name, O_RDONLY);
	struct sighting_note note = {.key = {.recorder = EVENT, .uid = getuid()}, .pid = GONE_PID};
	struct file_state file;

	assert_int_equal(file_identify(fd, &file), 0);
	note.time_ns = now_ns(CLOCK_MONOTONIC);
	note.key.version.id = note.key.version.backing = file.id;
	note.key.version.ctime_ns = file.ctime_ns;
	note.mtime_ns = file.mtime_ns;
	note.size = file.size;
	assert_non_null(realpath(name, note.path));
	return note;
}

static void submit(struct sighting_note note, uint8_t seed)
{
	struct vault_binary_note binary = {.kind = VAULT_NOTE_BINARY,
	                                   .id_size = seed ? BUILD_ID_MAX : 0,
	                                   .owner = getuid(),
	                                   .sighting = note};
	struct build_id id = id_of(seed);

	memcpy(binary.id, id.bytes, id.size);
	vault_submit(vault, &binary);
}

static struct vault_status settle(void)
{
	for (;;) {
		struct vault_status status;

		vault_get_status(vault, &status);
		if (status.pending == 0)
			return status;
		assert_true(sd_event_run(event, 60 * USEC_PER_SECOND) > 0);
	}
}

struct fetch {
	uint64_t event;
	struct build_id id;
	const struct sighting_note *file; /* if there is no ID */
	const char *result;
	char tail[2];
	atomic_bool done;
};

static void *fetch_in_thread(void *userdata)
{
	_cleanup_vault_ struct vault_client *client = NULL;
	struct fetch *fetch = userdata;
	_cleanup_close_ int fd = -1;
	enum reason reason;

	vault_client_new("socket",
	                 &(struct vault_recording){
				 .boot = boot_id_current(), .event_ids = &fetch->event, .n_event_ids = 1},
	                 &client);
	if (fetch->file) {
		const struct vault_record record = {.file = fetch->file->key.version.id,
		                                    .path = fetch->file->path};

		reason = vault_open_by_file(client, VAULT_KIND_BINARY, &record, 1, &fd);
	} else {
		reason = vault_open_by_id(client, &fetch->id, &fd);
	}
	fetch->result = reason_name(reason);
	if (fd >= 0 && pread(fd, fetch->tail, 1, lseek(fd, 0, SEEK_END) - 1) == 1)
		fetch->result = fetch->tail;
	fetch->done = true;
	return NULL;
}

/* Expects the last byte of the copy, or the reason why the client gets none. */
static void assert_fetches(const char *expected, struct fetch *fetch)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, fetch_in_thread, fetch), 0);
	while (!fetch->done)
		sd_event_run(event, 10000);
	pthread_join(thread, NULL);
	assert_string_equal(fetch->result, expected);
}

#define assert_by_id(expected, seed) assert_fetches(expected, &(struct fetch){EVENT, id_of(seed)})
#define assert_by_file(expected, note) assert_fetches(expected, &(struct fetch){EVENT, .file = (note)})

static void a_copy_outlives_an_overwrite(void **state)
{
	write_file("a", 1, 5000, 'a');
	write_file("large", 2, 9 << 20, 'l');
	submit(sight("a"), 1);
	submit(sight("large"), 0);
	assert_by_id("a", 1);
	write_file("a", 3, 5000, 'b');
	assert_int_equal(unlink("large"), 0);
	start_with(WORKER_PATH);
	assert_by_id("a", 1);
	assert_by_id("l", 2);
	assert_by_id("not-recorded", 3);
}

static void a_content_is_kept_once(void **state)
{
	struct vault_status status;

	write_file("a", 1, 5000, 'a');
	write_file("twin", 1, 5000, 'a');
	for (int i = 0; i < 3; i++)
		submit(sight("a"), 1);
	submit(sight("twin"), 1);
	status = settle();
	assert_int_equal(status.copied_files, 2);
	assert_int_equal(status.usage.files, 1);
	assert_int_equal(status.usage.bytes, 8192);
}

static void a_known_version_needs_no_file(void **state)
{
	struct sighting_note note;

	write_file("a", 0, 5000, 'a');
	note = sight("a");
	submit(note, 0);
	settle();
	assert_int_equal(unlink("a"), 0);
	start_with(WORKER_PATH);
	open_event(20);
	assert_fetches("not-recorded", &(struct fetch){20, .file = &note});
	note.key.recorder = 20;
	submit(note, 0);
	assert_fetches("a", &(struct fetch){20, .file = &note});
}

static void each_recording_gets_its_own_file_of_an_id(void **state)
{
	struct sighting_note other;

	write_file("a", 1, 5000, 'a');
	write_file("forged", 1, 5000, 'f');
	submit(sight("a"), 1);
	other = sight("forged");
	other.key.recorder = EVENT + 1;
	open_event(EVENT + 1);
	submit(other, 1);
	assert_by_id("a", 1);
	assert_fetches("f", &(struct fetch){EVENT + 1, id_of(1)});
	assert_fetches("not-recorded", &(struct fetch){99, id_of(1)});
	submit(sight("forged"), 1);
	assert_by_id("id-contested", 1);
}

static void two_versions_without_an_id_are_refused(void **state)
{
	struct sighting_note note;

	write_file("a", 0, 5000, 'a');
	note = sight("a");
	submit(note, 0);
	assert_by_file("a", &note);
	write_file("a", 0, 5000, 'b');
	submit(sight("a"), 0);
	assert_by_file("several-versions", &note);
}

static void each_loss_has_its_reason(void **state)
{
	_cleanup_close_ int text = open("text", O_WRONLY | O_CREAT, 0600);
	struct sighting_note gone;
	struct vault_status status;

	assert_int_equal(ftruncate(text, 5000), 0);
	write_file("gone", 1, 5000, 'g');
	write_file("other", 2, 5000, 'o');
	write_file("huge", 4, 65 << 20, 'h');
	gone = sight("gone");
	assert_int_equal(unlink("gone"), 0);
	submit(gone, 1);
	submit(sight("other"), 3);
	submit(sight("huge"), 4);
	submit(sight("text"), 0);
	assert_by_id("file-gone", 1);
	assert_by_id("wrong-id", 3);
	assert_by_id("too-large", 4);
	status = settle();
	assert_int_equal(status.not_kept[REASON_NOT_ELF], 1);
	assert_int_equal(status.not_kept[REASON_TOO_LARGE], 1);
	assert_int_equal(status.usage.files, 0);
}

/* The worker runs the shell line before a copy, with its mode in $1. */
static void start_with_prelude(const char *line)
{
	FILE *script = fopen("worker", "w");

	fprintf(script, "#!/bin/sh\ncase $1 in copy-*) %s ;; esac\nexec '%s' \"$1\"\n", line, WORKER_PATH);
	fchmod(fileno(script), 0700);
	fclose(script);
	start_with("./worker");
}

static void a_file_that_is_written_before_its_copy_is_dropped(void **state)
{
	struct sighting_note note;

	start_with_prelude("touch -r a then; printf b | dd of=a bs=1 seek=4999 status=none; touch -r then a");
	write_file("a", 0, 5000, 'a');
	note = sight("a");
	submit(note, 0);
	assert_by_file("changed", &note);
	assert_int_equal(rmdir("vault/incoming"), 0);
}

static void a_file_that_is_deleted_before_its_copy_is_kept(void **state)
{
	start_with_prelude("rm -f a");
	write_file("a", 1, 5000, 'a');
	submit(sight("a"), 1);
	assert_by_id("a", 1);
}

#define COMPARED_SIZE 300000

/* With no ID, the two look the same until their last byte. */
static void a_file_that_only_looks_like_a_copy_gets_its_own(void **state)
{
	struct sighting_note notes[3];
	const char *const names[] = {"a", "same", "other"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		write_file(names[i], 0, COMPARED_SIZE, i < 2 ? 'a' : 'b');
		notes[i] = sight(names[i]);
		submit(notes[i], 0);
		assert_int_equal(settle().usage.files, i < 2 ? 1 : 2);
	}
	assert_by_file("a", &notes[0]);
	assert_by_file("a", &notes[1]);
	assert_by_file("b", &notes[2]);
}

static void a_copy_that_goes_while_it_is_compared_is_made_anew(void **state)
{
	struct sighting_note note;

	write_file("a", 0, COMPARED_SIZE, 'a');
	write_file("same", 0, COMPARED_SIZE, 'a');
	submit(sight("a"), 0);
	settle();
	start_with_prelude("ls vault/incoming >>begun; rm -f vault/p*/*");
	note = sight("same");
	submit(note, 0);
	assert_by_file("a", &note);
	assert_int_equal(system("test -e begun -a ! -s begun"), 0); /* NOLINT(cert-env33-c) */
}

static void a_starved_worker_is_replaced(void **state)
{
	start_with_prelude("[ $1 = " COPY_HURRIED_PROTOCOL " ] || exec sleep 100");
	write_file("a", 1, 5000, 'a');
	submit(sight("a"), 1);
	assert_by_id("a", 1);
}

static void a_worker_that_dies_costs_one_file(void **state)
{
	start_with_prelude("[ -e mended ] || exit 1");
	write_file("a", 1, 5000, 'a');
	submit(sight("a"), 1);
	assert_by_id("unreadable", 1);
	close(creat("mended", 0600));
	submit(sight("a"), 1);
	assert_by_id("a", 1);
}

static void a_flood_leaves_room_for_others(void **state)
{
	struct sighting_note note;
	struct vault_status status;

	write_file("a", 1, 5000, 'a');
	write_file("b", 2, 5000, 'b');
	note = sight("b");
	note.key.uid = getuid() + 1;
	for (int i = 0; i < 3000; i++)
		submit(note, 2);
	submit(sight("a"), 1);
	assert_by_id("a", 1);
	status = settle();
	assert_in_range(status.not_kept[REASON_QUEUE_FULL], 1, 2000);
}

static void a_long_list_comes_in_pages(void **state)
{
	struct sighting_note note;

	write_file("a", 0, 5000, 'a');
	note = sight("a");
	note.size++;
	for (int i = 0; i < 300; i++) {
		note.key.version.id.inode++;
		submit(note, 0);
	}
	settle();
	assert_by_file("file-gone", &note);
}

static void stopping_at_any_moment_is_safe(void **state)
{
	write_file("a", 1, 1 << 20, 'a');
	for (int turns = 0; turns < 12; turns++) {
		submit(sight("a"), 1);
		for (int i = 0; i < turns; i++)
			sd_event_run(event, 20000);
		start_with(WORKER_PATH);
	}
	submit(sight("a"), 1);
	assert_by_id("a", 1);
}

#define vault_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		vault_test(a_copy_outlives_an_overwrite),
		vault_test(a_content_is_kept_once),
		vault_test(a_known_version_needs_no_file),
		vault_test(each_recording_gets_its_own_file_of_an_id),
		vault_test(two_versions_without_an_id_are_refused),
		vault_test(each_loss_has_its_reason),
		vault_test(a_file_that_is_written_before_its_copy_is_dropped),
		vault_test(a_file_that_is_deleted_before_its_copy_is_kept),
		vault_test(a_file_that_only_looks_like_a_copy_gets_its_own),
		vault_test(a_copy_that_goes_while_it_is_compared_is_made_anew),
		vault_test(a_starved_worker_is_replaced),
		vault_test(a_worker_that_dies_costs_one_file),
		vault_test(a_flood_leaves_room_for_others),
		vault_test(a_long_list_comes_in_pages),
		vault_test(stopping_at_any_moment_is_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
