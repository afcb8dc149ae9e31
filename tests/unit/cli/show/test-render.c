/* SPDX-License-Identifier: GPL-2.0-only */
#include <locale.h>
#include <time.h>

#include "cli/show/render.h"
#include "cli/show/table.h"
#include "metrics/prometheus.h"
#include "tests/unit/unit.h"

struct capture {
	FILE *out;
	char *text;
	size_t size;
};

static int begin_capture(void **state)
{
	static struct capture capture;

	capture.out = open_memstream(&capture.text, &capture.size);
	*state = &capture;
	return capture.out ? 0 : -1;
}

static int end_capture(void **state)
{
	struct capture *capture = *state;

	fclose(capture->out);
	free(capture->text);
	return 0;
}

static const char *captured(struct capture *capture)
{
	fflush(capture->out);
	return capture->text;
}

/* json-c takes single quotes too, which keeps these literals readable. */
static json_object *parse(const char *text)
{
	json_object *value = json_tokener_parse(text);

	assert_non_null(value);
	return value;
}

static void fill(struct listing *listing, const char *text)
{
	_cleanup_json_ json_object *rows = parse(text);

	for (size_t i = 0; i < json_object_array_length(rows); i++)
		assert_int_equal(listing_add(json_object_array_get_idx(rows, i), listing), 0);
}

static void test_table_escapes_once_and_measures_characters(void **state)
{
	_cleanup_table_ struct table *table = table_new("NAME", ">N");
	struct capture *capture = *state;

	table_add_raw(table, "a\\\n");
	table_add_u64(table, UINT64_MAX);
	table_add(table, "a\\\\\\x0a");
	table_add_alarm(table, 1);
	table_addf(table, "%s", "\x1b[m\xff");
	table_add(table, NULL);
	table_add(table, "é日本");
	table_add_u64(table, 0);
	assert_int_equal(table_print(table, capture->out), 0);
	assert_string_equal(captured(capture), "NAME                           N\n"
	                                       "a\\\\\\x0a     18446744073709551615\n"
	                                       "a\\\\\\x0a                        1\n"
	                                       "\\x1b[m\\xff                     -\n"
	                                       "é日本                          0\n");
}

static void test_events_are_grouped_and_summed(void **state)
{
	_cleanup_(listing_clear) struct listing events = {};
	struct capture *capture = *state;

	/* The same pid twice, with IDs that interleave, and names that sort the other way. */
	fill(&events, "[{'id':10,'recorder':'z','pid':7,'comm':'perf','cpu':1,'open':true,"
	              "  'mmaps':5,'faults':2,'missing':3,'lost':1,'kernel_faults':null},"
	              " {'id':9,'recorder':'a','pid':7,'comm':'agent','cpu':null,'open':false,'partial':true,"
	              "  'mmaps':1,'faults':1,'missing':1,'lost':0,'kernel_faults':1},"
	              " {'id':8,'recorder':'z','pid':7,'comm':'perf','cpu':0,'open':false,"
	              "  'mmaps':20,'faults':4,'missing':4,'lost':8,'kernel_faults':null}]");
	listing_sort_by_recorder(&events);
	assert_int_equal(render_events(&events, capture->out), 0);
	assert_string_equal(
		captured(capture),
		"RECORDER  PID  EVENT  CPU  STATE           MMAPS  FAULTS  MISSING  LOST  KERNEL-FAULTS\n"
		"perf        7      8    0  closed             20       4        4     8              -\n"
		"perf        7     10    1  open                5       2        3     1              -\n"
		"perf        7  total       open               25       6        7     9              -\n"
		"agent       7      9    -  closed,partial      1       1        1     0              1\n");
}

static void test_cgroups_come_worst_first(void **state)
{
	_cleanup_(listing_clear) struct listing cgroups = {};
	struct capture *capture = *state;

	fill(&cgroups,
	     "[{'path':null,'faults':0,'missing':90},"
	     " {'path':'/a.service','unit':'a.service','faults':9,'missing':9},"
	     " {'path':'/c','unit':'c.scope','container':'0123456789abcdef','faults':9,'missing':10}]");
	listing_sort_worst_first(&cgroups);
	assert_int_equal(render_cgroups(&cgroups, capture->out), 0);
	assert_string_equal(captured(capture), "FAULTS  MISSING  UNIT/CONTAINER  CGROUP\n"
	                                       "     9       10  0123456789ab    /c\n"
	                                       "     9        9  a.service       /a.service\n"
	                                       "     0       90  -               -\n");
}

static void test_watch_record(void **state)
{
	_cleanup_json_ json_object *record =
		parse("{'time_usec':3723004999,'fault':true,'pid':41,'comm':'ls',"
	              " 'unit':'a-rather-long.service','path':'/bin/ls'}");
	struct capture *capture = *state;

	render_watch_record(record, capture->out);
	assert_string_equal(captured(capture),
	                    "01:02:03.004  fault    ls[41]  a-rather-long.service  /bin/ls\n");
}

static void test_metrics_quote_labels_and_invent_nothing(void **state)
{
	_cleanup_json_ json_object *status =
		parse("{'version':'1','source':'parse','kernel':'a\\\"b\\\\c\\n',"
	              " 'totals':{'mmaps':18446744073709551615,'faults':null}}");
	_cleanup_free_ char *text = prometheus_format(status);

	assert_non_null(strstr(text, "_info{version=\"1\",source=\"parse\",kernel=\"a\\\"b\\\\c\\n\"} 1\n"));
	assert_non_null(strstr(text, "\nbuildid_statd_mmaps_total 18446744073709551615\n"));
	assert_null(strstr(text, "faults_total"));
}

#define capturing_test(test) cmocka_unit_test_setup_teardown(test, begin_capture, end_capture)

int main(void)
{
	const struct CMUnitTest tests[] = {
		capturing_test(test_table_escapes_once_and_measures_characters),
		capturing_test(test_events_are_grouped_and_summed),
		capturing_test(test_cgroups_come_worst_first),
		capturing_test(test_watch_record),
		cmocka_unit_test(test_metrics_quote_labels_and_invent_nothing),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	setenv("TZ", "UTC", true);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
