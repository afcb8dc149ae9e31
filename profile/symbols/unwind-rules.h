/* SPDX-License-Identifier: GPL-2.0-only */
/* What the unwind tables say about one address, in a form that is quick to apply to many samples. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#define UNWIND_REGISTERS 32

/* A thread in one of its frames. Registers have DWARF's numbers. */
struct unwind_state {
	uint64_t registers[UNWIND_REGISTERS];
	uint32_t known; /* a bit for each */
	uint64_t pc;

	unsigned word_size;
	const uint8_t *stack;
	uint64_t stack_start, stack_size;
};

struct unwind_rule;

/* Returns NULL if the table, which may be NULL, says nothing about the address. The caller frees the rule. */
struct unwind_rule *unwind_rule_find(Dwarf_CFI *table, uint64_t address, unsigned n_registers);

/* Whether the caller was interrupted by a signal, so that its address follows no call. */
bool unwind_rule_is_signal(const struct unwind_rule *rule);

/* Whether the return address is still in the register in which the call put it. */
bool unwind_rule_keeps_link(const struct unwind_rule *rule);

/* Moves `state` to the caller. Returns false if there is none, or if the copy of the stack ends before it. */
bool unwind_rule_apply(const struct unwind_rule *rule, unsigned sp, struct unwind_state *state);

bool unwind_read_register(const struct unwind_state *state, uint64_t number, uint64_t *ret);
bool unwind_read_stack(const struct unwind_state *state, uint64_t address, uint64_t *ret);
