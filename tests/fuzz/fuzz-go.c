/* SPDX-License-Identifier: GPL-2.0-only */
#include "tests/fuzz/sealed-table.h"
#include "tests/helpers/go-image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The first byte picks a valid program, and the rest is XORed over it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(symbol_table_done) struct symbol_table table = {};
	_cleanup_free_ uint8_t *bytes = calloc(1, GO_IMAGE_SIZE);
	struct go_segment segment = {
		.address = GO_IMAGE_ADDRESS, .bytes = bytes, .size = GO_IMAGE_SIZE, .writable = true};
	struct go_image image = {.segments = &segment, .n_segments = 1, .table_section = GO_IMAGE_TABLE};

	if (size == 0 || size > GO_IMAGE_SIZE || !bytes)
		return 0;
	image.word_size = data[0] & 1 ? 4 : 8;
	image.big_endian = data[0] & 2;
	go_image_fill(&image, go_image_versions[data[0] >> 2 & 3]);
	for (size_t i = 1; i < size; i++)
		bytes[i - 1] ^= data[i];

	symbols_from_go_image(&image, &table);
	seal_and_check(&table);
	return 0;
}
