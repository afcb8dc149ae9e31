/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/selftest-stacks.h"

#include <sys/mman.h>

#include "bpf/stack-camera.h"
#include "cli/specimen.h"
#include "lib/log.h"
#include "lib/member.h"
#include "lib/varlink/query.h"

/* The code lies so far behind the header that reading it does not bring the header in. */
#define CODE_OFFSET (64 << 20)
#define EVICTIONS 5
#define TRIES 150
#define RETRY_USEC 100000

/* A function that returns at once. */
#if defined(__x86_64__)
static const uint8_t empty_function[] = {0xf3, 0x0f, 0x1e, 0xfa, 0xc3};
#elif defined(__aarch64__)
static const uint8_t empty_function[] = {0xc0, 0x03, 0x5f, 0xd6};
#else
static const uint8_t empty_function[] = {};
#endif

struct stack_test {
	const char *socket;
	struct stack_camera *camera;
	struct specimen *specimen;
	void *code;
	struct camera_tally truth;
	json_object *checks;
	int failures;
};

struct daemon_counts {
	bool counting;
	uint64_t frames, missing, held, hold_limit;
};

static void stack_test_clear(struct stack_test *test)
{
	stack_camera_free(test->camera);
	if (test->code)
		munmap(test->code, sizeof(empty_function));
	specimen_free(test->specimen);
}

static int ask_daemon(const struct stack_test *test, struct daemon_counts *ret)
{
	_cleanup_json_ json_object *status = NULL;
	int r = daemon_get_status(test->socket, DAEMON_TIMEOUT_MS, &status);
	json_object *stacks;

	if (r < 0)
		return r;
	stacks = member_of_type(status, "stacks", json_type_object);
	*ret = (struct daemon_counts){
		.counting = member_bool(stacks, "counting"),
		.frames = member_u64(stacks, "frames"),
		.missing = member_u64(stacks, "missing"),
		.held = member_u64(stacks, "held"),
		.hold_limit = member_u64(stacks, "hold_limit"),
	};
	return 0;
}

/* Other profilers may be at work, so the daemon may count more than we do. */
static void expect_at_least(struct stack_test *test, const char *name, uint64_t expected, uint64_t seen)
{
	json_object *check = json_append_object(test->checks);

	json_set_string(check, "name", name);
	json_set_bool(check, "passed", seen >= expected);
	json_set_u64(check, "expected", expected);
	json_set_u64(check, "daemon", seen);
	test->failures += seen < expected;
}

static int make_code(struct stack_test *test, const char *directory)
{
	int r = specimen_new(directory, &test->specimen);
	void *code;

	if (r < 0)
		return r;
	if (pwrite(test->specimen->fd, empty_function, sizeof(empty_function), CODE_OFFSET) < 0)
		return -errno;
	r = specimen_evict(test->specimen);
	if (r < 0)
		return r;
	code = mmap(NULL, sizeof(empty_function), PROT_READ | PROT_EXEC, MAP_PRIVATE, test->specimen->fd,
	            CODE_OFFSET);
	if (code == MAP_FAILED)
		return -errno;
	test->code = code;
	return madvise(code, sizeof(empty_function), MADV_RANDOM) < 0 ? -errno : 0;
}

/* The call faults the code's page in, and that fault is the sample. */
static int take_frame(struct stack_test *test)
{
	int r = madvise(test->code, sizeof(empty_function), MADV_DONTNEED) < 0 ? -errno : 0;

	if (r == 0)
		r = stack_camera_shoot(test->camera, (void (*)(void))test->code, &test->truth);
	return r < 0 ? log_error_errno(r, "Cannot take a BPF stack: %m") : 0;
}

static int check_counts(struct stack_test *test, const struct daemon_counts *before)
{
	struct daemon_counts after;
	int r = take_frame(test);

	if (r < 0)
		return r;
	if (test->truth.missing == 0)
		return log_error_errno(
			EIO, "A frame in a cold file had its build ID. Name another directory with --dir.");
	r = ask_daemon(test, &after);
	if (r < 0)
		return r;
	expect_at_least(test, "frames of BPF stacks", test->truth.frames, after.frames - before->frames);
	expect_at_least(test, "frames without an ID", test->truth.missing, after.missing - before->missing);
	return 0;
}

/* The daemon reads a header after each failure. Only a held one survives several evictions in a row. */
static int check_hold(struct stack_test *test)
{
	char id[BUILD_ID_HEX_SIZE];
	int streak = 0;

	for (int tries = 0; tries < TRIES && streak < EVICTIONS; tries++) {
		bool stays;
		int r;

		usleep(RETRY_USEC);
		stays = specimen_evict(test->specimen) == -EBUSY;
		r = take_frame(test);
		if (r < 0)
			return r;
		if (stays && build_id_format(&test->truth.latest, id) && streq(id, test->specimen->build_id))
			streak++;
		else
			streak = 0;
	}
	expect_at_least(test, "headers held in memory", 1, streak == EVICTIONS);
	return 0;
}

static int leave_out(const char *why)
{
	log_info("BPF stacks were not tested: %s.", why);
	return 0;
}

int selftest_stacks(const char *socket, const char *directory, json_object *checks)
{
	_cleanup_(stack_test_clear) struct stack_test test = {.socket = socket, .checks = checks};
	struct daemon_counts before;
	int r = ask_daemon(&test, &before);

	if (r < 0)
		return r;
	if (!before.counting)
		return leave_out("the daemon does not count them");
	if (sizeof(empty_function) == 0)
		return leave_out("the test has no code for this architecture");
	r = stack_camera_new(&test.camera);
	if (r == -EPERM || r == -EACCES)
		return leave_out("that takes root");
	if (r < 0)
		return log_error_errno(r, "Cannot load a BPF profiler: %m");

	r = make_code(&test, directory);
	if (r < 0)
		return log_error_errno(r, "Cannot map code from %s: %m", directory);
	r = check_counts(&test, &before);
	if (r < 0)
		return r;
	if (before.held < before.hold_limit)
		r = check_hold(&test);
	else
		log_info("Holding a header was not tested: --hold-files leaves no room.");
	return r < 0 ? r : test.failures;
}
