/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/varlink/call.h"
#include "tests/unit/unit.h"

static int echo(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return varlink_reply(call, parameters);
}

static int fail_with_eio(struct varlink_call *call, json_object *parameters, void *userdata)
{
	return -EIO;
}

static const struct varlink_method methods[] = {
	{"Echo", echo, (const char *const[]){"n", NULL}},
	{"Fail", fail_with_eio},
	{"Stream", echo, .needs_more = true},
	{},
};
static const struct varlink_interface interface = {"a.b", "interface a.b\n", methods};
static const struct varlink_service service = {1, {{&interface}}};

/* `expected` is a part of the reply, or NULL for no reply. */
static void expect(const char *request, const char *expected, bool hangs_up)
{
	struct varlink_call call = {.service = &service};
	struct frame_buffer input = {};

	assert_int_equal(frame_buffer_append(&input, request, strlen(request) + 1), 0);
	varlink_dispatch(&call, &input);
	if (!expected)
		assert_int_equal(frame_buffer_size(&call.output), 0);
	else if (!call.output.data || !strstr(call.output.data, expected))
		fail_msg("%.80s gave %s", request, call.output.data ?: "nothing");
	assert_int_equal(call.broken, hangs_up);
	assert_false(call.open);
	frame_buffer_clear(&input);
	frame_buffer_clear(&call.output);
}

static void test_calls(void **state)
{
	expect("{\"method\":\"a.b.Echo\",\"parameters\":{\"n\":18446744073709551615}}",
	       "{\"parameters\":{\"n\":18446744073709551615}}", false);
	expect("{\"method\":\"a.b.Echo\",\"parameters\":null}", "{\"parameters\":{}}", false);
	expect("{\"method\":\"a.b.Echo\",\"oneway\":true}", NULL, false);
	expect("{\"method\":\"a.b.Fail\"}", "\"error\":\"a.b.Failed\"", false);
	expect("{\"method\":\"org.varlink.service.GetInfo\"}", "[\"a.b\",\"org.varlink.service\"]", false);
	expect("{\"method\":\"org.varlink.service.GetInterfaceDescription\",\"parameters\":{\"interface\":\"a.b\"}}",
	       "interface a.b\\n", false);
}

static void test_standard_errors(void **state)
{
	expect("{\"method\":\"x.y.Echo\"}", "InterfaceNotFound\",\"parameters\":{\"interface\":\"x.y\"}",
	       false);
	expect("{\"method\":\"a.b.No\"}", "MethodNotFound\",\"parameters\":{\"method\":\"a.b.No\"}", false);
	expect("{\"method\":\"Echo\"}", "InvalidParameter", false);
	expect("{\"method\":\"a.b.Echo\",\"parameters\":{\"m\":1}}", "{\"parameter\":\"m\"}", false);
	expect("{\"method\":\"a.b.Stream\"}", "ExpectedMore", false);
}

static void test_bad_requests_end_the_connection(void **state)
{
	static const char *const requests[] = {
		"",
		"[]",
		"null",
		"{",
		"{}",
		"{}{}",
		"{\"method\":1}",
		"{\"method\":\"\xff\"}",
		"{\"method\":\"a.b.Echo\\u0000x\"}",
		"{\"method\":\"a.b.Echo\",\"parameters\":[]}",
		"{\"method\":\"a.b.Echo\",\"more\":1}",
		"{\"method\":\"a.b.Echo\"} x",
	};
	static char huge[VARLINK_MAX_REQUEST_BYTES + 2];

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		expect(requests[i], "a.b.BadRequest", true);
	memset(huge, '[', 100);
	expect(huge, "nested deeper", true);
	memset(huge, ' ', sizeof(huge) - 1);
	expect(huge, "longer than", true);
}

static void test_frames_arrive_bytewise(void **state)
{
	static const char stream[] = "{\"n\":1}\0{\"n\":2}";
	struct frame_buffer buffer = {};
	uint64_t expected = 1, n = 0;

	for (size_t i = 0; i < sizeof(stream); i++) {
		_cleanup_json_ json_object *message = NULL;

		assert_int_equal(frame_buffer_append(&buffer, &stream[i], 1), 0);
		assert_int_equal(frame_take(&buffer, 7, &message), stream[i] == '\0');
		if (message && json_get_u64(message, "n", &n) == 0)
			assert_int_equal(n, expected++);
	}
	assert_int_equal(expected, 3);
	assert_null(buffer.data);
}

static void test_a_lagging_stream_is_bounded(void **state)
{
	struct varlink_call call = {.service = &service, .open = true};
	int r;

	while ((r = varlink_notify(&call, NULL)) == 0)
		assert_true(frame_buffer_size(&call.output) < VARLINK_PAGE_BYTES + 64);
	assert_int_equal(r, -ENOBUFS);
	frame_buffer_clear(&call.output);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_calls),
		cmocka_unit_test(test_standard_errors),
		cmocka_unit_test(test_bad_requests_end_the_connection),
		cmocka_unit_test(test_frames_arrive_bytewise),
		cmocka_unit_test(test_a_lagging_stream_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
