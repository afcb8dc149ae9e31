/* SPDX-License-Identifier: GPL-2.0-only */
/* The data of a Go program with two functions, as each version of the linker lays it out. */
#pragma once

#include "profile/symbols/from-go.h"

#define GO_IMAGE_ADDRESS 0x500000 /* and that of the module data */
#define GO_IMAGE_TABLE (GO_IMAGE_ADDRESS + 192)
#define GO_IMAGE_SIZE 400
#define GO_IMAGE_TEXT 0x401100 /* main.a, and then main.bc, with 0x20 bytes each */

/* The minor versions that began a format. */
static const unsigned go_image_versions[] = {2, 16, 18, 20};

static inline void go_image_put(const struct go_image *image, uint64_t address, size_t size, uint64_t number)
{
	uint8_t *bytes = image->segments->bytes + (address - GO_IMAGE_ADDRESS);

	for (size_t i = 0; i < size; i++)
		bytes[image->big_endian ? size - 1 - i : i] = (uint8_t)(number >> 8 * i);
}

/* The image has one segment, of zeros. */
static inline void go_image_fill(const struct go_image *image, unsigned version)
{
	static const char names[] = "main.a\0main.bc";
	const uint64_t module = GO_IMAGE_ADDRESS, table = GO_IMAGE_TABLE, names_at = 176;
	size_t word = image->word_size, field = version >= 18 ? 4 : word, slice = version >= 16 ? 16 : 3;
	uint64_t rows = version >= 16 ? 72 : 8 + word, words = table + 8 + (version >= 18 ? word : 0);
	uint64_t first = version >= 18 ? 0 : GO_IMAGE_TEXT;

	go_image_put(image, table, 4,
	             version >= 20   ? 0xfffffff1
	             : version >= 18 ? 0xfffffff0
	             : version >= 16 ? 0xfffffffa
	                             : 0xfffffffb);
	go_image_put(image, table + 6, 1, 1);
	go_image_put(image, table + 7, 1, word);
	go_image_put(image, table + 8, word, 2);
	if (version >= 16) {
		go_image_put(image, words + 2 * word, word, names_at);
		go_image_put(image, words + 3 * word, word, names_at + sizeof(names));
		go_image_put(image, words + 6 * word, word, rows);
	}
	memcpy(image->segments->bytes + (table - module) + names_at, names, sizeof(names));

	for (uint64_t i = 0; i < 2; i++) {
		uint64_t description = 128 + 16 * i;

		go_image_put(image, table + rows + 2 * i * field, field, first + 0x20 * i);
		go_image_put(image, table + rows + (2 * i + 1) * field, field,
		             description - (version >= 16 ? rows : 0));
		go_image_put(image, table + description, field, first + 0x20 * i);
		go_image_put(image, table + description + field, 4, (version >= 16 ? 0 : names_at) + 7 * i);
	}
	go_image_put(image, table + rows + 4 * field, field, first + 0x40);

	go_image_put(image, module, word, table);
	go_image_put(image, module + slice * word, word, table + rows);
	go_image_put(image, module + (slice + 1) * word, word, 3);
	go_image_put(image, module + 20 * word, word, GO_IMAGE_TEXT);
	go_image_put(image, module + 21 * word, word, GO_IMAGE_TEXT + 0x40);
	go_image_put(image, module + 22 * word, word, GO_IMAGE_TEXT);
}
