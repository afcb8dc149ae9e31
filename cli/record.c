/* SPDX-License-Identifier: GPL-2.0-only */
#include <fcntl.h>
#include <inttypes.h>

#include "cli/show/names.h"
#include "cli/show/outcome.h"
#include "cli/verb.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "profile/cache/paths.h"
#include "profile/capture/parts.h"
#include "profile/capture/perf-arguments.h"
#include "profile/capture/perf-child.h"
#include "profile/capture/watcher.h"
#include "profile/pipeline/keep.h"
#include "profile/repair/faults.h"
#include "profile/repair/host.h"

#define FIRST_PEEK_MS 10
#define LAST_PEEK_MS 60000
#define PARTS_PAUSE_MS 100

enum {
	OPTION_NO_FIX = 0x100,
	OPTION_NO_CACHE,
};

struct session {
	struct perf_arguments arguments;
	const char *output;
	bool fix, keep;
	char *cache; /* NULL if perf's settings turn it off */
	struct cache *store;
	int spool_fd;       /* what perf writes to if the output is a stream */
	struct stat before; /* of the output */
	struct perf_child perf;
	struct watcher *watcher;
	struct parts parts;
	size_t n_parts;
	struct start start;
	struct stats modules; /* all that were loaded at the start */
	struct analysis head; /* of the file that perf is writing */
	int error;            /* the first, which has been logged */
};

static void session_done(struct session *session)
{
	watcher_free(session->watcher);
	analysis_done(&session->head);
	stats_done(&session->modules);
	closep(&session->spool_fd);
	closep(&session->parts.fd);
	cache_freep(&session->store);
	free(session->cache);
	perf_arguments_done(&session->arguments);
}

/* A file that an earlier run has left must not get this run's start. */
static int open_output(const struct session *session, const char *path, struct recording *recording)
{
	const struct stat *before = &session->before;
	bool spooled = session->spool_fd >= 0;
	_cleanup_close_ int fd = spooled ? fcntl(session->spool_fd, F_DUPFD_CLOEXEC, 3)
	                                 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status, head;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT ? -ESRCH : log_error_errno(errno, "Cannot open %s: %m", path);
	if (S_ISDIR(status.st_mode) && fstatat(fd, "data", &head, 0) == 0)
		status = head;
	if (status.st_size == 0 || (status.st_ino == before->st_ino &&
	                            timespec_ns(&status.st_ctim) == timespec_ns(&before->st_ctim)))
		return -ESRCH;
	return recording_adopt(recording, TAKE_FD(fd), spooled ? "perf's output" : path);
}

/* The processes that perf found running may be gone by the end, so their mappings are read at once. */
static bool peek(struct session *session)
{
	struct analysis *head = &session->head;

	analysis_done(head);
	*head = (struct analysis)ANALYSIS_INIT;
	head->recording.quiet = true;
	if (open_output(session, session->output, &head->recording) < 0 ||
	    analysis_scan(head, SCAN_HEAD) < 0 || !head->scan.counts.head_ended)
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

/* perf lists the modules that are loaded at the start, but cannot read the ID of each from its file. */
static int store_modules(const struct session *session, const struct scan *scan, struct stats *stats)
{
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

/* What became of one of perf's files. */
struct result {
	const char *path;
	struct analysis analysis;
	const char *why_no_faults;
};

static void result_done(struct result *result)
{
	analysis_done(&result->analysis);
}

static int gather_stats(const struct session *session, struct result *result, struct stats *stats)
{
	const struct scan *scan = &result->analysis.scan;

	stats_done(stats);
	*stats = (struct stats){.kernel = host_build_id(NULL)};
	start_store(&session->start, stats);
	result->why_no_faults = faults_find(scan, arg_socket, session->perf.ended, stats);
	return store_modules(session, scan, stats);
}

/* The daemon saw each mapping as it was made, so it goes before what we saw a moment later. */
static int repair(struct session *session, struct analysis *analysis, const struct resolve_options *options)
{
	int r;

	take_over_ids(&session->head.scan, &analysis->scan);
	r = resolve_from(ORIGIN_DAEMON, &analysis->scan, &analysis->start, options);
	if (r < 0)
		return r;
	watcher_answer(session->watcher, &analysis->scan);
	return analysis_resolve(analysis, options);
}

static void print_json(const struct result *result)
{
	const struct analysis *analysis = &result->analysis;
	const struct stats *stats = &analysis->recording.perfdata->stats;
	_cleanup_json_ json_object *object = json_new_object();
	FILE *out = output_is_stdout(result->path) ? stderr : stdout;

	json_set_text(object, "path", result->path);
	names_set_json(&analysis->coverage, object);
	json_set_u64_or_null(object, "faults", stats->has_faults, stats->faults);
	json_set_u64_or_null(object, "lost", stats->has_lost, stats->lost);
	json_set_u64(object, "missing", counts_missing(&analysis->scan.counts));
	outcome_set_repair_json(&analysis->outcome, object);
	json_set_u64(object, "cached", analysis->kept.binaries);
	fprintf(out, "%s\n", json_format(object));
	fflush(out);
}

static int print_text(const struct session *session, const struct result *result)
{
	const struct analysis *analysis = &result->analysis;
	const struct stats *stats = &analysis->recording.perfdata->stats;
	uint64_t missing = counts_missing(&analysis->scan.counts);
	char headline[HEADLINE_SIZE], name[PATH_MAX] = "";
	int r;

	if (session->n_parts > 0)
		text_escape_into(name, sizeof(name), result->path);
	fprintf(stderr, "[ buildidctl: %s%s%s ]\n", name, name[0] ? ": " : "",
	        names_headline(&analysis->coverage, headline));
	r = names_print_risks(&analysis->coverage, stderr);
	if (r < 0)
		return r;

	if (stats->has_faults)
		fprintf(stderr, "[ buildidctl: Failed to parse %" PRIu64 " build ids ]\n", stats->faults);
	else
		fprintf(stderr, "[ buildidctl: The fault count is unknown: %s ]\n", result->why_no_faults);
	if (stats->has_faults && missing > stats->faults)
		fprintf(stderr,
		        "[ buildidctl: Missing for other reasons: %" PRIu64 ", which makes %" PRIu64 " ]\n",
		        missing - stats->faults, missing);
	if (stats->lost > 0)
		fprintf(stderr, "[ buildidctl: Lost %" PRIu64 " chunks ]\n", stats->lost);
	if (session->fix)
		fprintf(stderr, "[ buildidctl: Fixed %" PRIu64 " of %" PRIu64 " ]\n",
		        analysis->outcome.with_id, missing);
	else
		fprintf(stderr, "[ buildidctl: Left %" PRIu64 " without a build id ]\n", missing);
	return outcome_print(&analysis->outcome, stderr);
}

/* Returns -ESRCH, silently, if perf has not written the file. */
static int finish_file(struct session *session, const char *path)
{
	_cleanup_(result_done) struct result result = {path, ANALYSIS_INIT};
	const struct resolve_options options = {.socket = arg_socket, .cache = session->store};
	struct analysis *analysis = &result.analysis;
	struct stats *stats;
	int r;

	start_mark_end(&session->start);
	analysis->start = session->start;
	r = open_output(session, path, &analysis->recording);
	if (r < 0)
		return r;
	r = analysis_scan(analysis, SCAN_SAMPLES_ALL);
	if (r < 0)
		return r;
	watcher_catch_up(session->watcher);

	stats = &analysis->recording.perfdata->stats;
	r = gather_stats(session, &result, stats);
	if (r >= 0 && session->fix)
		r = repair(session, analysis, &options);
	if (r < 0)
		return r;

	for (size_t i = 0; session->arguments.cache_all && i < analysis->scan.n_mappings; i++)
		analysis->scan.mappings[i]->hits.needed = true;
	r = analysis_take_stock(analysis, &(struct places_config){.options = &options})
		?: analysis_keep(analysis, &(struct keep_options){.target = session->keep ? session->store : NULL, .output = path, .leave_records = !session->fix})
		?: analysis_write(analysis, &(struct write_options){.input = path, .stats = stats, .id_table = true})
		?: analysis_measure(analysis);
	if (r < 0)
		return r;
	if (!arg_json)
		return print_text(session, &result);
	print_json(&result);
	return 0;
}

/* Returns whether there were any. A part may be gone again, if perf was given --switch-max-files. */
static bool finish_parts(struct session *session)
{
	size_t before = session->n_parts;
	char path[PATH_MAX];

	while (parts_next(&session->parts, path)) {
		int r;

		session->n_parts++;
		r = finish_file(session, path);
		if (r != -ESRCH)
			session->error = session->error ?: r;
	}
	return session->n_parts > before;
}

static void follow_perf(struct session *session)
{
	int waited = 0, idle_pause = session->parts.fd < 0 ? -1 : PARTS_PAUSE_MS;
	bool peeked = !session->fix;

	for (int pause = FIRST_PEEK_MS; !perf_child_wait(&session->perf, peeked ? idle_pause : pause);) {
		/* Each part begins with a list of the running processes. */
		if (finish_parts(session)) {
			peeked = !session->fix;
			waited = 0;
		}
		if (peeked)
			continue;
		waited += pause;
		pause = MAX(FIRST_PEEK_MS, waited / 10);
		peeked = peek(session) || waited > LAST_PEEK_MS;
	}
}

static int prepare_output(struct session *session)
{
	char path[PATH_MAX];
	struct stat head;

	if (streq(session->output, "-") ||
	    (stat(session->output, &session->before) == 0 && !S_ISREG(session->before.st_mode) &&
	     !S_ISDIR(session->before.st_mode))) {
		session->spool_fd = spool_open();
		return MIN(session->spool_fd, 0);
	}
	if (format_path(path, "%s/data", session->output) == 0 && stat(path, &head) == 0)
		session->before = head;
	return session->arguments.in_parts ? parts_watch(&session->parts, session->output) : 0;
}

static int start_perf(struct session *session)
{
	int r;

	r = prepare_output(session);
	if (r < 0)
		return r;
	if (perf_cache_find(&session->cache) < 0 ||
	    cache_new(session->cache, CACHE_CHECK_ALL, &session->store) < 0)
		return log_oom();
	if (session->keep && session->cache) {
		r = watcher_new(&session->arguments.target, session->cache, &session->watcher);
		if (r < 0)
			return r;
	}

	host_list_modules(&session->modules);
	session->start = start_mark();
	r = perf_child_start(&session->perf, session->spool_fd < 0 ? session->output : "-", session->spool_fd,
	                     session->arguments.perf);
	if (r < 0)
		return r;
	watcher_start(session->watcher, session->perf.pid, session->start.ns);
	return 0;
}

static int record(struct session *session)
{
	int r;

	r = perf_check_rights();
	if (r != 0)
		return r;
	r = start_perf(session);
	if (r < 0)
		return r;
	follow_perf(session);
	finish_parts(session);

	if (session->n_parts == 0) {
		r = finish_file(session, session->output);
		if (r == -ESRCH && session->perf.status == 0)
			log_error("perf has not written %s, so nothing is repaired", session->output);
	}
	return perf_child_pass_on_status(&session->perf) ?: session->error ?: r;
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
		.fix = true,
		.spool_fd = -1,
		.parts.fd = -1,
		.head = ANALYSIS_INIT,
	};
	struct perf_arguments *arguments = &session.arguments;
	int r;

	if (perf_arguments_parse(argc, argv, arguments) < 0)
		return log_oom();
	session.output = arguments->output ?: "perf.data";
	session.keep = !arguments->no_cache;
	while ((r = verb_getopt(arguments->n_own, arguments->own, "+o:", long_options)) >= 0) {
		if (r == OPTION_NO_FIX)
			session.fix = false;
		else if (r == OPTION_NO_CACHE)
			session.keep = false;
	}
	if (arguments->n_perf == 0)
		return usage_error("Say what to record, as in 'buildidctl record -g ./app'");
	if (streq(session.output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a recording to a terminal; give -o FILE");
	return record(&session);
}

const struct verb verb_record = {
	.name = "record",
	.summary = "Run 'perf record', repair the recording and keep its binaries",
	.arguments = "[OPTIONS] [PERF_RECORD_OPTIONS] [--] [COMMAND...]",
	.help = "  -o, --output=FILE    The recording (perf.data); - is standard output\n"
		"      --no-fix         Store the stats, but leave the records as they are\n"
		"      --no-cache       Do not add the sampled binaries to perf's build ID cache\n",
	.run = run,
};
