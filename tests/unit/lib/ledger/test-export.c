/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/ledger/export.h"
#include "tests/unit/scratch.h"

#define HEADER "{\"format\":\"buildid-ledger\",\"version\":1}"
#define SPAN \
	"{\"span\":{\"boot_id\":\"0123456789abcdef0123456789abcdef\",\"complete\":true,\"from_ns\":1,\"to_ns\":2}}"
#define END "{\"rows\":1}"

/* Returns the number of spans, or an error. */
static int read_text(const char *text)
{
	_cleanup_fclose_ FILE *in = fmemopen((void *)text, strlen(text), "r");
	_cleanup_(excerpt_done) struct excerpt excerpt = {};
	int r = export_read(in, "ids", &excerpt);

	return r < 0 ? r : (int)excerpt.n_spans;
}

static void reads_what_editors_save(void **state)
{
	assert_int_equal(read_text(HEADER "\n" SPAN "\n" END "\n"), 1);
	assert_int_equal(read_text(HEADER "\n" SPAN "\n" END), 1);
	assert_int_equal(read_text(HEADER "\n" SPAN "\n" END "\n\n \t"), 1);
	assert_int_equal(read_text("\xef\xbb\xbf" HEADER "\r\n\r\n" SPAN " \r\n" END "\r\n\r\n"), 1);
	assert_int_equal(read_text("\xef\xbb\xbf\n  " HEADER "\n" SPAN "\n" END "\n"), 1);
}

static void refuses_what_is_not_whole(void **state)
{
	assert_int_equal(read_text(HEADER "\n" SPAN "\n\n"), -EBADMSG);
	assert_logged("is cut short");
	assert_int_equal(read_text(HEADER "\n\n" END "\n"), -EBADMSG);
	assert_logged("has 0 rows and should have 1");
	assert_int_equal(read_text(HEADER "\n" SPAN "\n" END "\n\n" SPAN "\n"), -EBADMSG);
	assert_logged("goes on after its end");
	assert_int_equal(read_text(HEADER "\n\n\n{}\n" END "\n"), -EBADMSG);
	assert_logged("line 4 is malformed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(reads_what_editors_save),
		scratch_test(refuses_what_is_not_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
