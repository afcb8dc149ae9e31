/* SPDX-License-Identifier: GPL-2.0-only */
/* One structured journal entry. Sending never blocks, so a stopped journald cannot stop the daemon. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/macro.h"

#define ENTRY_TEXT_SIZE (4 * 4096 + 1) /* the longest path, escaped */

struct entry {
	int priority;
	size_t size;
	char data[4 * ENTRY_TEXT_SIZE];
};

/* `message_id` may be NULL. */
void entry_begin(struct entry *entry, int priority, const char *message_id);

/* The value may be untrusted. A NULL one leaves the field out. */
void entry_add(struct entry *entry, const char *field, const char *value);
void entry_add_u64(struct entry *entry, const char *field, uint64_t value);

/* Outside a service the message also goes to standard error. Returns false if either had no room. */
bool entry_send(struct entry *entry, const char *format, ...) _printf_(2, 3);

/* Standard error can block. This makes the log go around it, or else drop what finds no room. */
void entry_take_over_log(void);
