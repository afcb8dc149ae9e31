/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "lib/build-id.h"
#include "lib/reason.h"

/* What came of reading a mapped file. The worker sends it, and the model and the ledger keep it. */
struct id_result {
	uint8_t reason; /* an enum reason: why the record had no ID */
	uint8_t proven; /* the ID is shown to be that of the content that was mapped */
	struct build_id id;
};
