/* SPDX-License-Identifier: GPL-2.0-only */
/* Small ELF files for the tests, written byte by byte so that no ELF library has a say. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct image {
	bool narrow;     /* 32 bits */
	bool foreign;    /* the other byte order */
	bool in_section; /* no PT_NOTE covers the note */
	size_t note_at;  /* 0 is right after the headers */
	size_t id_size;
	size_t code_size; /* a PT_LOAD covers this much of the file, which the caller then makes as long */
	uint8_t seed;     /* byte i of the ID is seed + i */
};

/* Replaces the content of `fd`. Returns the size. */
size_t image_write(int fd, const struct image *image);

bool is_image_id(const uint8_t *id, size_t size, uint8_t seed);
