/* SPDX-License-Identifier: GPL-2.0-only */
/* From a note to a copy on the disk, with real files, processes and workers. b2sum and cmp are the judges. */
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "daemon/vault/backlog.h"
#include "daemon/vault/vault.h"
#include "include/vault-worker.h"
#include "lib/clock.h"
#include "lib/fileid/file.h"
#include "tests/helpers/image.h"
#include "tests/unit/scratch.h"

#define GONE_PID 0x7fffffff
#define RECORDER 7
#define ALICE 1001
#define BOB 1002

static sd_event *event;
static struct vault *vault;
static int backlog;
static pid_t jit;
static char jit_map[32];

_printf_(1, 2) static bool shell(const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	return system(line) == 0; /* NOLINT(cert-env33-c) */
}

static bool is_kept(const char *path)
{
	return shell("cmp -s %s vault/p*/$(b2sum -l 256 <%s | cut -c1-64)", path, path);
}

static void on_sync(void *userdata)
{
}

/* The copying worker hangs if the file "hang" is there when it starts. */
static void start_vault(void)
{
	const struct vault_config config = {
		.state_directory = ".",
		.worker_path = "./worker",
		.max_bytes = 64 << 20,
		.max_age_days = 1,
		.keep_free.bytes = 1,
		.read_timeout_seconds = 60,
		.running_program = -1,
		.backlog = backlog,
		.descriptors = 512,
		.sync = on_sync,
	};

	assert_int_equal(vault_new(event, &config, &vault), 0);
	vault_caught_up(vault, false);
}

static void open_event(uint64_t id)
{
	vault_event_opened(vault, &(struct vault_event_note){.kind = VAULT_NOTE_EVENT,
	                                                     .id = id,
	                                                     .recorder = RECORDER,
	                                                     .recorder_pid = getpid()});
}

static int set_up(void **state)
{
	if (enter_scratch(state) < 0 || sd_event_new(&event) < 0 ||
	    !shell("printf '#!/bin/sh\\ncase $1 in copy-*) [ ! -e hang ] || { touch $1; exec sleep 100; } ;; esac\\n"
	           "exec %s $1\\n' >worker && chmod +x worker",
	           WORKER_PATH))
		return -1;
	backlog = vault_backlog_create();
	start_vault();
	open_event(1);
	return 0;
}

static void end_jit(void)
{
	kill(jit, SIGKILL);
	waitpid(TAKE_VALUE(jit, 0), NULL, 0);
}

static int tear_down(void **state)
{
	vault_free(TAKE_PTR(vault));
	sd_event_unref(event);
	close(backlog);
	if (jit > 0)
		end_jit();
	unlink(jit_map);
	return leave_scratch(state);
}

static void run_loop(void)
{
	assert_true(sd_event_run(event, 60 * USEC_PER_SECOND) > 0);
}

static struct vault_status run_until_pending(uint64_t pending)
{
	struct vault_status status;

	for (vault_get_status(vault, &status); status.pending > pending; vault_get_status(vault, &status))
		run_loop();
	return status;
}

static void on_wait_over(void *userdata, size_t pending)
{
	*(ssize_t *)userdata = (ssize_t)pending;
}

static void wait_as_client(void)
{
	for (ssize_t pending = -1; pending != 0;) {
		pending = -1;
		assert_non_null(vault_wait(vault, 0, on_wait_over, &pending));
		while (pending < 0)
			run_loop();
	}
}

/* What the kernel would tell root's recorder, if a process that has since exited mapped the file now. */
static struct vault_binary_note sight(const char *name, uint32_t owner)
{
	_cleanup_close_ int fd = open(name, O_RDONLY);
	struct vault_binary_note note = {.kind = VAULT_NOTE_BINARY, .owner = owner};
	struct file_state file;

	assert_int_equal(file_identify(fd, &file), 0);
	note.sighting = (struct sighting_note){
		.key = {.version = {.id = file.id, .backing = file.id, .ctime_ns = file.ctime_ns},
	                .recorder = RECORDER},
		.time_ns = now_ns(CLOCK_MONOTONIC),
		.size = file.size,
		.mtime_ns = file.mtime_ns,
		.pid = GONE_PID,
	};
	assert_non_null(realpath(name, note.sighting.path));
	return note;
}

static struct vault_binary_note new_program(const char *name, uint32_t owner)
{
	_cleanup_close_ int fd = creat(name, 0600);

	image_write(fd, &(struct image){.id_size = BUILD_ID_MAX, .seed = (uint8_t)name[0]});
	return sight(name, owner);
}

static void submit(struct vault_binary_note note)
{
	vault_submit(vault, &note);
}

static void a_debug_file_is_kept_if_it_belongs(void **state)
{
	assert_true(shell(
		"for n in 1 2 3; do echo \"int f$n(void) { return $n; }\" >$n.c &&"
		" cc -shared -nostdlib -Wl,--build-id=$([ $n = 2 ] && echo none || echo sha1) -o $n $n.c &&"
		" objcopy --only-keep-debug $n $n.debug && objcopy -S --add-gnu-debuglink=$n.debug $n; done;"
		" mkdir .debug && mv 2.debug .debug && cp 1.debug 3.debug && echo >>3.debug"));
	submit(sight("1", 0));
	submit(sight("2", 0));
	submit(sight("3", 0));
	assert_int_equal(run_until_pending(0).copied_files, 5);
	assert_true(is_kept("1.debug") && is_kept(".debug/2.debug") && is_kept("3"));
	assert_false(is_kept("3.debug"));
}

static void restart_while_copying(void (*between)(void))
{
	assert_true(shell("touch hang"));
	submit(new_program("a", 0));
	while (access(COPY_IDLE_PROTOCOL, F_OK) < 0 && access(COPY_HURRIED_PROTOCOL, F_OK) < 0)
		sd_event_run(event, 10000);
	submit(new_program("b", 0));
	vault_free(TAKE_PTR(vault));
	assert_false(is_kept("a") || is_kept("b"));
	assert_int_equal(unlink("hang"), 0);

	between();
	start_vault();
	assert_int_equal(run_until_pending(0).copied_files, 2);
	assert_true(is_kept("a") && is_kept("b"));

	vault_free(TAKE_PTR(vault));
	start_vault();
	assert_int_equal(run_until_pending(UINT64_MAX).pending, 0);
}

static void lose_the_file(void)
{
	assert_int_equal(unlink("vault-backlog"), 0);
}

static void lose_the_descriptor(void)
{
	close(TAKE_VALUE(backlog, vault_backlog_create()));
}

static void what_waits_outlives_a_crash(void **state)
{
	restart_while_copying(lose_the_file);
}

static void what_waits_outlives_a_stop(void **state)
{
	restart_while_copying(lose_the_descriptor);
}

static void a_flood_under_roots_recorder_costs_only_its_owner(void **state)
{
	struct vault_binary_note flood = new_program("a", ALICE);

	flood.sighting.size++;
	for (int i = 0; i < 5000; i++)
		submit(flood);
	submit(new_program("b", BOB));
	submit(new_program("r", 0));
	assert_true(run_until_pending(0).not_kept[REASON_QUEUE_FULL] > 0);
	assert_true(is_kept("b") && is_kept("r"));
}

static void a_copy_that_hangs_holds_up_no_other_user(void **state)
{
	assert_true(shell("touch hang"));
	submit(new_program("a", ALICE));
	while (access(COPY_HURRIED_PROTOCOL, F_OK) < 0)
		sd_event_run(event, 10000);
	assert_int_equal(unlink("hang"), 0);
	submit(new_program("b", BOB));
	run_until_pending(1);
	assert_true(is_kept("b"));
	assert_false(is_kept("a"));
}

static void start_jit(void)
{
	struct vault_binary_note note = {.kind = VAULT_NOTE_JIT, .process.uid = geteuid()};

	jit = fork();
	if (jit == 0)
		_exit(pause());
	snprintf(jit_map, sizeof(jit_map), "/tmp/perf-%d.map", jit);
	note.process.inner_pid = jit;
	/* /proc has it to a hundredth of a second, which is as exact as the worker can check. */
	assert_true(shell("cut -d' ' -f22 /proc/%d/stat >start", jit));
	{
		_cleanup_fclose_ FILE *start = fopen("start", "r");

		assert_int_equal(fscanf(start, "%llu", &note.process.start_ns), 1);
	}
	note.process.start_ns *= NS_PER_SECOND / sysconf(_SC_CLK_TCK);
	note.sighting = (struct sighting_note){
		.key.recorder = RECORDER, .time_ns = now_ns(CLOCK_MONOTONIC), .pid = jit, .record_pid = jit};
	submit(note);
}

static void add_to_map(const char *name)
{
	assert_true(shell("echo 1000 10 %s >>%s && cp %s map", name, jit_map, jit_map));
}

static void a_map_is_kept_as_it_stands_at_the_end(void **state)
{
	start_jit();
	add_to_map("first");
	wait_as_client();
	assert_true(is_kept("map"));
	wait_as_client();
	assert_int_equal(run_until_pending(0).copied_files, 1);

	add_to_map("last");
	assert_int_equal(unlink(jit_map), 0);
	end_jit();
	while (run_until_pending(0).copied_files < 2)
		run_loop();
	assert_true(is_kept("map"));
}

static void a_probe_event_does_not_end_a_recorder(void **state)
{
	start_jit();
	open_event(2);
	add_to_map("first");
	vault_recorder_ended(vault, RECORDER, 1);
	assert_int_equal(run_until_pending(0).copied_files, 0);

	add_to_map("last");
	vault_recorder_ended(vault, RECORDER, 2);
	run_until_pending(0);
	assert_true(is_kept("map"));

	add_to_map("unrecorded");
	wait_as_client();
	assert_false(is_kept("map"));
}

static void a_jit_is_followed_across_a_restart(void **state)
{
	start_jit();
	vault_free(TAKE_PTR(vault));
	start_vault();
	add_to_map("first");
	wait_as_client();
	assert_true(is_kept("map"));
}

static void a_stale_map_or_another_file_is_not_kept(void **state)
{
	start_jit();
	assert_true(shell(
		"echo 1000 10 stale >old && touch -d '1 minute ago' old && cp -p old new && mv new %s.new"
		" && mv %s.new %s",
		jit_map, jit_map, jit_map));
	wait_as_client();
	assert_true(shell("echo 1000 10 linked >target && ln -sf $PWD/target %s", jit_map));
	wait_as_client();
	assert_true(shell("rm %s && echo root:x:0:0 >%s", jit_map, jit_map));
	wait_as_client();
	assert_int_equal(run_until_pending(0).copied_files, 0);

	assert_int_equal(unlink(jit_map), 0);
	add_to_map("own");
	wait_as_client();
	assert_true(is_kept("map"));
}

#define intake_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		intake_test(a_debug_file_is_kept_if_it_belongs),
		intake_test(what_waits_outlives_a_crash),
		intake_test(what_waits_outlives_a_stop),
		intake_test(a_flood_under_roots_recorder_costs_only_its_owner),
		intake_test(a_copy_that_hangs_holds_up_no_other_user),
		intake_test(a_map_is_kept_as_it_stands_at_the_end),
		intake_test(a_probe_event_does_not_end_a_recorder),
		intake_test(a_jit_is_followed_across_a_restart),
		intake_test(a_stale_map_or_another_file_is_not_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
