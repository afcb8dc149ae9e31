/* SPDX-License-Identifier: GPL-2.0-only */
/* What the vault's thread asks a worker about its copies, which the daemon itself never parses. */
#pragma once

#include <stdint.h>

#include "lib/build-id.h"

/* A request is one byte. It brings one copy, to be identified, or two, to be compared. */
#define INSPECT_PROTOCOL "inspect-1"

struct inspect_reply {
	struct build_id id;
	uint8_t is_debug_file;

	uint8_t are_twins;
	uint8_t second_is_richer;
};
