/* SPDX-License-Identifier: GPL-2.0-only */
/* The formats that no toolchain at hand writes. tests/host/test_symbols.py has real programs. */
#include "tests/helpers/go-image.h"
#include "tests/unit/profile/symbols/names.h"

struct program {
	uint8_t bytes[GO_IMAGE_SIZE];
	struct go_segment segment;
	struct go_image image;
};

static void make_program(struct program *program, unsigned version, size_t word_size, bool big_endian)
{
	*program = (struct program){
		.segment = {.address = GO_IMAGE_ADDRESS,
	                    .bytes = program->bytes,
	                    .size = GO_IMAGE_SIZE,
	                    .writable = true},
		.image = {.segments = &program->segment,
	                  .n_segments = 1,
	                  .word_size = word_size,
	                  .big_endian = big_endian},
	};
	go_image_fill(&program->image, version);
}

static void assert_named(const struct program *program, bool named)
{
	_cleanup_table_ struct symbol_table table = {};

	assert_int_equal(symbols_from_go_image(&program->image, &table), named);
	assert_int_equal(symbol_table_seal(&table), 0);
	assert_int_equal(table.n_symbols, named ? 2 : 0);
	assert_string_equal(name_at(&table, GO_IMAGE_TEXT), named ? "main.a" : "-");
	assert_string_equal(name_at(&table, GO_IMAGE_TEXT + 0x3f), named ? "main.bc" : "-");
	assert_string_equal(name_at(&table, GO_IMAGE_TEXT + 0x40), "-");
}

static void each_format_word_size_and_byte_order(void **state)
{
	struct program program;

	for (size_t i = 0; i < 4 * ARRAY_SIZE(go_image_versions); i++) {
		make_program(&program, go_image_versions[i / 4], i & 1 ? 4 : 8, i & 2);
		assert_named(&program, true);
	}
}

static void a_table_without_module_data_needs_its_section_and_addresses(void **state)
{
	struct program program;

	for (size_t i = 0; i < ARRAY_SIZE(go_image_versions); i++) {
		make_program(&program, go_image_versions[i], 8, false);
		go_image_put(&program.image, GO_IMAGE_ADDRESS, 8, 0);
		assert_named(&program, false);
		program.image.table_section = GO_IMAGE_TABLE;
		assert_named(&program, go_image_versions[i] < 18);
	}
}

static void a_text_start_that_disagrees_gives_no_names(void **state)
{
	struct program program;

	make_program(&program, 20, 8, false);
	go_image_put(&program.image, GO_IMAGE_ADDRESS + 22 * 8, 8, GO_IMAGE_TEXT - 0x10);
	assert_named(&program, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_format_word_size_and_byte_order),
		cmocka_unit_test(a_table_without_module_data_needs_its_section_and_addresses),
		cmocka_unit_test(a_text_start_that_disagrees_gives_no_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
