/* SPDX-License-Identifier: GPL-2.0-only */
/* The note that holds a GNU build ID. */
#pragma once

#include <gelf.h>
#include <stddef.h>

#include "lib/build-id.h"

#define BUILD_ID_SECTION ".note.gnu.build-id"

struct build_id_note {
	Elf32_Nhdr header; /* the same in both classes */
	char owner[sizeof(ELF_NOTE_GNU)];
	uint8_t id[BUILD_ID_MAX];
};

/* Returns how many bytes of `ret` the note takes. */
static inline size_t build_id_note_make(const struct build_id *id, struct build_id_note *ret)
{
	*ret = (struct build_id_note){
		.header = {.n_namesz = sizeof(ELF_NOTE_GNU), .n_descsz = id->size, .n_type = NT_GNU_BUILD_ID},
		.owner = ELF_NOTE_GNU,
	};
	memcpy(ret->id, id->bytes, sizeof(ret->id));
	return offsetof(struct build_id_note, id) + roundup(id->size, 4U);
}

/* Gives the next ID among the notes, of any size, or NULL. `data` may be NULL, and `*at` is 0 at first. */
static inline const void *build_id_note_next(Elf_Data *data, size_t *at, size_t *ret_size)
{
	size_t owner_at, id_at;
	GElf_Nhdr note;

	while (data && (*at = gelf_getnote(data, *at, &note, &owner_at, &id_at)) > 0) {
		const char *bytes = data->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(bytes + owner_at, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			*ret_size = note.n_descsz;
			return bytes + id_at;
		}
	}
	return NULL;
}
