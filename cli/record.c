/* SPDX-License-Identifier: GPL-2.0-only */
#include <fcntl.h>
#include <inttypes.h>

#include "cli/analysis.h"
#include "cli/perf-child.h"
#include "cli/verb.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "repair/faults.h"
#include "repair/host.h"
#include "repair/perf-cache.h"
#include "repair/write.h"

#define FIRST_PEEK_MS 10
#define LAST_PEEK_MS 60000

enum {
	OPTION_NO_FIX = 0x100,
	OPTION_NO_CACHE,
};

struct session {
	const char *output;
	bool fix, cache;
	int spool_fd;       /* what perf writes to if the output is a stream */
	struct stat before; /* of the output */
	struct perf_child perf;
	struct start start;
	struct stats modules; /* all that were loaded at the start */
	struct analysis head, whole;
	const char *why_no_faults;
};

static void session_done(struct session *session)
{
	analysis_done(&session->head);
	analysis_done(&session->whole);
	stats_done(&session->modules);
	closep(&session->spool_fd);
}

/* Waits for the next tick of the clock that stamps files: all changes so far are then before the start. */
static int64_t mark_start(void)
{
	int64_t now = now_ns(CLOCK_REALTIME), coarse = 0;

	for (int i = 0; i < 100 && (coarse = now_ns(CLOCK_REALTIME_COARSE)) <= now; i++)
		usleep(1000);
	return coarse;
}

/* A file that an earlier run has left must not get this run's start. */
static int open_output(const struct session *session, struct recording *recording)
{
	const struct stat *before = &session->before;
	bool spooled = session->spool_fd >= 0;
	_cleanup_close_ int fd = spooled ? fcntl(session->spool_fd, F_DUPFD_CLOEXEC, 3)
	                                 : open(session->output, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status, head;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT ? -ESRCH
		                       : log_error_errno(errno, "Cannot open %s: %m", session->output);
	if (S_ISDIR(status.st_mode) && fstatat(fd, "data", &head, 0) == 0)
		status = head;
	if (status.st_size == 0 || (status.st_ino == before->st_ino &&
	                            timespec_ns(&status.st_ctim) == timespec_ns(&before->st_ctim)))
		return -ESRCH;
	return recording_adopt(recording, TAKE_FD(fd), spooled ? "perf's output" : session->output);
}

/* The processes that perf found running may be gone by the end, so their mappings are read at once. */
static bool peek(struct session *session)
{
	struct analysis *head = &session->head;

	analysis_done(head);
	*head = (struct analysis)ANALYSIS_INIT;
	head->recording.quiet = true;
	if (open_output(session, &head->recording) < 0 || analysis_scan(head, SCAN_HEAD) < 0 ||
	    !head->scan.counts.head_ended)
		return false;
	(void)resolve_from(ORIGIN_MAP_FILES, &head->scan, &session->start, &(struct resolve_options){});
	return true;
}

static void take_over_ids(const struct scan *head, const struct scan *whole)
{
	for (size_t i = 0; i < head->n_mappings; i++) {
		const struct mapping *mapping = head->mappings[i];
		struct mapping *twin = scan_find_twin(whole, head->mappings[i]);

		if (twin && mapping->origin != ORIGIN_NONE)
			mapping_set_id(twin, mapping->origin, &mapping->id);
	}
}

static int run_perf(struct session *session, char *const *arguments)
{
	bool peeked = !session->fix;
	struct stat head;
	char *path;
	int r;

	if (streq(session->output, "-") ||
	    (stat(session->output, &session->before) == 0 && !S_ISREG(session->before.st_mode) &&
	     !S_ISDIR(session->before.st_mode))) {
		session->spool_fd = spool_open();
		if (session->spool_fd < 0)
			return session->spool_fd;
	} else if (asprintf(&path, "%s/data", session->output) >= 0) {
		if (stat(path, &head) == 0)
			session->before = head;
		free(path);
	}

	host_list_modules(&session->modules);
	session->start = (struct start){START_STORED, mark_start(), .this_boot = true};
	r = perf_child_start(&session->perf, session->spool_fd < 0 ? session->output : "-", session->spool_fd,
	                     arguments);
	if (r < 0)
		return r;
	for (int waited = 0, pause = FIRST_PEEK_MS; !perf_child_wait(&session->perf, peeked ? -1 : pause);) {
		waited += pause;
		pause = MAX(FIRST_PEEK_MS, waited / 10);
		peeked = peek(session) || waited > LAST_PEEK_MS;
	}
	session->start.end_ns = now_ns(CLOCK_REALTIME);
	return 0;
}

/* perf lists the modules that are loaded at the start, but cannot read the ID of each from its file. */
static int store_modules(const struct session *session, struct stats *stats)
{
	const struct scan *scan = &session->whole.scan;

	for (size_t i = 0; i < scan->n_mappings; i++) {
		const struct mapping *mapping = scan->mappings[i];
		char name[MODULE_NAME_SIZE];
		struct build_id id;

		if (mapping->kind != MMAP_MODULE || mapping->guest || mapping->had_id ||
		    !module_name(mapping->path, name) || !stats_get_module(&session->modules, name, &id))
			continue;
		if (stats_set_module(stats, name, &id) < 0)
			return log_oom();
	}
	return 0;
}

static int gather_stats(struct session *session, struct stats *stats)
{
	stats_done(stats);
	*stats = (struct stats){
		.start_ns = session->start.ns,
		.end_ns = session->start.end_ns,
		.kernel = host_build_id(NULL),
	};
	stats->boot = boot_id_current();
	session->why_no_faults = faults_find(&session->whole.scan, arg_socket, true, stats);
	return store_modules(session, stats);
}

static int print_result(const struct session *session, const struct stats *stats, int cached)
{
	const struct outcome *outcome = &session->whole.outcome;
	uint64_t missing = counts_missing(&session->whole.scan.counts);

	if (arg_json) {
		_cleanup_json_ json_object *object = json_new_object();

		json_set_u64_or_null(object, "faults", stats->has_faults, stats->faults);
		json_set_u64_or_null(object, "lost", stats->has_lost, stats->lost);
		json_set_u64(object, "missing", missing);
		outcome_set_repair_json(outcome, object);
		json_set_u64(object, "cached", (uint64_t)MAX(cached, 0));
		fprintf(output_is_stdout(session->output) ? stderr : stdout, "%s\n", json_format(object));
		return 0;
	}

	if (stats->has_faults)
		fprintf(stderr, "[ buildidctl: Failed to parse %" PRIu64 " build ids ]\n", stats->faults);
	else
		fprintf(stderr, "[ buildidctl: The fault count is unknown: %s ]\n", session->why_no_faults);
	if (stats->lost > 0)
		fprintf(stderr, "[ buildidctl: Lost %" PRIu64 " chunks ]\n", stats->lost);
	if (session->fix)
		fprintf(stderr, "[ buildidctl: Fixed %" PRIu64 " of %" PRIu64 " ]\n", outcome->with_id,
		        missing);
	else
		fprintf(stderr, "[ buildidctl: Left %" PRIu64 " without a build id ]\n", missing);
	return outcome_print(outcome, stderr);
}

static int finish_recording(struct session *session)
{
	struct analysis *whole = &session->whole;
	struct stats *stats;
	int r, cached = 0;

	r = open_output(session, &whole->recording);
	if (r == -ESRCH && session->perf.status == 0)
		log_error(
			"perf has not written %s, so nothing is repaired. Give -o to buildidctl, not to perf.",
			session->output);
	if (r >= 0)
		r = analysis_scan(whole, session->cache ? SCAN_SAMPLES_ALL : SCAN_MAPPINGS);
	if (r < 0)
		return r;

	stats = &whole->recording.perfdata->stats;
	whole->start = session->start;
	r = gather_stats(session, stats);
	if (r >= 0 && session->fix) {
		take_over_ids(&session->head.scan, &whole->scan);
		r = analysis_resolve(whole, &(struct resolve_options){.socket = arg_socket});
	}
	if (r < 0)
		return r;

	stats->fixed = whole->outcome.with_id;
	r = write_repaired(&whole->scan, stats, session->output, NULL);
	if (r < 0)
		return r;
	if (session->cache)
		cached = cache_add_sampled(&whole->scan);
	return print_result(session, stats, cached);
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"output", required_argument, NULL, 'o'},
		{"no-fix", no_argument, NULL, OPTION_NO_FIX},
		{"no-cache", no_argument, NULL, OPTION_NO_CACHE},
		{},
	};
	_cleanup_(session_done) struct session session = {
		.output = "perf.data",
		.fix = true,
		.cache = true,
		.spool_fd = -1,
		.head = ANALYSIS_INIT,
		.whole = ANALYSIS_INIT,
	};
	int r;

	while ((r = verb_getopt(argc, argv, "+o:", long_options)) >= 0) {
		if (r == 'o')
			session.output = optarg;
		else if (r == OPTION_NO_FIX)
			session.fix = false;
		else if (r == OPTION_NO_CACHE)
			session.cache = false;
	}
	if (optind == argc)
		return usage_error("Say what to record, as in 'buildidctl record -- -g ./app'");
	if (streq(session.output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a recording to a terminal; give -o FILE");

	r = run_perf(&session, argv + optind);
	if (r < 0)
		return r;
	r = finish_recording(&session);
	return perf_child_pass_on_status(&session.perf) ?: r;
}

const struct verb verb_record = {
	.name = "record",
	.summary = "Run 'perf record', count its faults and repair the recording",
	.arguments = "[-o FILE] [OPTIONS] -- PERF_RECORD_ARGS",
	.help = "  -o, --output=FILE    The recording (perf.data); - is standard output\n"
		"      --no-fix         Store the stats, but leave the records as they are\n"
		"      --no-cache       Do not add the sampled binaries to perf's build ID cache\n",
	.run = run,
};
