/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libdw parses the tables and runs their programs. Its own stepping, in libdwfl, does that again for each
 * frame of each sample. Here it is done once for an address, and only the short expressions that result are
 * run.
 */
#include "profile/symbols/unwind-rules.h"

#include <assert.h>
#include <dwarf.h>

#include "lib/macro.h"

#define MAX_OPERATIONS 255 /* in one rule; a signal frame has about 70 */
#define MAX_OPERANDS 16

struct unwind_operation {
	uint8_t atom;
	uint8_t base; /* the register of DW_OP_bregx */
	uint64_t number;
};

/* Some of a rule's operations. They give a value, or the address at which it was saved. */
struct unwind_expression {
	uint8_t target; /* the register that it restores */
	uint8_t first, count;
	bool is_value;
};

struct unwind_rule {
	bool is_signal;
	bool is_outermost;
	uint8_t link; /* the register that stands for the return address */
	uint8_t n_changed, n_operations;
	struct unwind_expression cfa, changed[UNWIND_REGISTERS];
	struct unwind_operation operations[];
};

bool unwind_read_register(const struct unwind_state *state, uint64_t number, uint64_t *ret)
{
	if (number >= UNWIND_REGISTERS || !(state->known >> number & 1))
		return false;
	*ret = state->registers[number];
	return true;
}

bool unwind_read_stack(const struct unwind_state *state, uint64_t address, uint64_t *ret)
{
	uint64_t at = address - state->stack_start;
	uint32_t half;

	if (at >= state->stack_size || state->stack_size - at < state->word_size)
		return false;
	if (state->word_size == sizeof(*ret)) {
		memcpy(ret, state->stack + at, sizeof(*ret));
		return true;
	}
	memcpy(&half, state->stack + at, sizeof(half));
	*ret = half;
	return true;
}

/* Spells each way to name a register as DW_OP_bregx, and each constant as DW_OP_constu. */
static struct unwind_operation simplify(const Dwarf_Op *op)
{
	uint8_t atom = op->atom, base = (uint8_t)MIN(op->number, UNWIND_REGISTERS);

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return (struct unwind_operation){.atom = DW_OP_constu, .number = atom - DW_OP_lit0};
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return (struct unwind_operation){.atom = DW_OP_constu, .number = op->number};
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return (struct unwind_operation){
			.atom = DW_OP_bregx, .base = atom - DW_OP_breg0, .number = op->number};
	if (atom == DW_OP_bregx || atom == DW_OP_regx)
		return (struct unwind_operation){.atom = DW_OP_bregx, .base = base, .number = op->number2};
	return (struct unwind_operation){.atom = atom, .number = op->number};
}

static bool add_expression(struct unwind_rule *rule, const Dwarf_Op *ops, size_t n_ops,
                           struct unwind_expression *ret)
{
	uint8_t last = n_ops > 0 ? ops[n_ops - 1].atom : 0;

	ret->is_value = last == DW_OP_stack_value || last == DW_OP_regx;
	n_ops -= last == DW_OP_stack_value;
	if (n_ops == 0 || n_ops > (size_t)(MAX_OPERATIONS - rule->n_operations))
		return false;
	ret->first = rule->n_operations;
	ret->count = (uint8_t)n_ops;
	for (size_t i = 0; i < n_ops; i++)
		rule->operations[rule->n_operations++] = simplify(&ops[i]);
	return true;
}

static bool fill_rule(struct unwind_rule *rule, Dwarf_Frame *frame, unsigned n_registers)
{
	int link = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);
	Dwarf_Op room[3], *ops;
	size_t n_ops;

	if (link < 0 || link >= (int)n_registers || dwarf_frame_cfa(frame, &ops, &n_ops) < 0 ||
	    !add_expression(rule, ops, n_ops, &rule->cfa))
		return false;
	rule->link = (uint8_t)link;

	for (int number = 0; number < (int)n_registers; number++) {
		struct unwind_expression *expression = &rule->changed[rule->n_changed];

		if (dwarf_frame_register(frame, number, room, &ops, &n_ops) < 0)
			return false;
		/* Any other "undefined" register is taken as unchanged: libdw's defaults say that of %rbx. */
		if (n_ops == 0) {
			rule->is_outermost |= ops && number == link;
			continue;
		}
		if (!add_expression(rule, ops, n_ops, expression))
			return false;
		expression->target = (uint8_t)number;
		rule->n_changed++;
	}
	return true;
}

struct unwind_rule *unwind_rule_find(Dwarf_CFI *table, uint64_t address, unsigned n_registers)
{
	_cleanup_free_ struct unwind_rule *draft = NULL;
	_cleanup_free_ Dwarf_Frame *frame = NULL;
	struct unwind_rule *rule;
	size_t size;

	assert(n_registers <= UNWIND_REGISTERS);
	if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
		return NULL;
	draft = malloc(sizeof(*draft) + MAX_OPERATIONS * sizeof(*draft->operations));
	if (!draft)
		return NULL;
	*draft = (struct unwind_rule){};
	/* Where the table cannot be followed, a guess would be worse than the end of the stack. */
	if (!fill_rule(draft, frame, n_registers))
		draft->is_outermost = true;

	size = sizeof(*draft) + draft->n_operations * sizeof(*draft->operations);
	rule = malloc(size);
	return rule ? memcpy(rule, draft, size) : NULL;
}

static bool combine(uint8_t atom, uint64_t *a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		*a += b;
		return true;
	case DW_OP_minus:
		*a -= b;
		return true;
	case DW_OP_mul:
		*a *= b;
		return true;
	case DW_OP_and:
		*a &= b;
		return true;
	case DW_OP_or:
		*a |= b;
		return true;
	case DW_OP_shl:
		*a = b < 64 ? *a << b : 0;
		return true;
	case DW_OP_shr:
		*a = b < 64 ? *a >> b : 0;
		return true;
	case DW_OP_ge:
		*a = (int64_t)*a >= (int64_t)b;
		return true;
	case DW_OP_lt:
		*a = (int64_t)*a < (int64_t)b;
		return true;
	default:
		return false;
	}
}

/* Knows what compilers, linkers and common assembly code put into unwind tables. None of it jumps. */
static bool evaluate(const struct unwind_rule *rule, const struct unwind_expression *expression,
                     const struct unwind_state *state, uint64_t cfa, uint64_t *ret)
{
	const struct unwind_operation *op = rule->operations + expression->first;
	uint64_t operands[MAX_OPERANDS];
	size_t n = 0;

	for (const struct unwind_operation *end = op + expression->count; op < end; op++) {
		if (n == MAX_OPERANDS)
			return false;
		if (op->atom == DW_OP_call_frame_cfa) {
			operands[n++] = cfa;
		} else if (op->atom == DW_OP_bregx) {
			if (!unwind_read_register(state, op->base, &operands[n]))
				return false;
			operands[n++] += op->number;
		} else if (op->atom == DW_OP_constu) {
			operands[n++] = op->number;
		} else if (n >= 1 && op->atom == DW_OP_plus_uconst) {
			operands[n - 1] += op->number;
		} else if (n >= 1 && op->atom == DW_OP_deref) {
			if (!unwind_read_stack(state, operands[n - 1], &operands[n - 1]))
				return false;
		} else if ((n >= 1 && op->atom == DW_OP_drop) ||
		           (n >= 2 && combine(op->atom, &operands[n - 2], operands[n - 1]))) {
			n--;
		} else {
			return false;
		}
	}
	if (n == 0)
		return false;
	*ret = operands[n - 1];
	return true;
}

bool unwind_rule_is_signal(const struct unwind_rule *rule)
{
	return rule->is_signal;
}

bool unwind_rule_keeps_link(const struct unwind_rule *rule)
{
	for (size_t i = 0; i < rule->n_changed; i++)
		if (rule->changed[i].target == rule->link)
			return false;
	return !rule->is_outermost;
}

bool unwind_rule_apply(const struct unwind_rule *rule, unsigned sp, struct unwind_state *state)
{
	uint64_t cfa, values[UNWIND_REGISTERS];
	uint32_t restored = 0, lost = 0;

	if (rule->is_outermost || !evaluate(rule, &rule->cfa, state, 0, &cfa))
		return false;
	for (size_t i = 0; i < rule->n_changed; i++) {
		const struct unwind_expression *expression = &rule->changed[i];
		uint32_t bit = UINT32_C(1) << expression->target;
		uint64_t *value = &values[expression->target];
		const struct unwind_operation *op = rule->operations + expression->first;
		bool evaluated = true;

		/* Nearly all are of this form. */
		if (expression->count == 2 && op[0].atom == DW_OP_call_frame_cfa &&
		    op[1].atom == DW_OP_plus_uconst)
			*value = cfa + op[1].number;
		else
			evaluated = evaluate(rule, expression, state, cfa, value);

		if (evaluated && (expression->is_value || unwind_read_stack(state, *value, value)))
			restored |= bit;
		/* A rule outlasts the epilogue's pop, after which the register itself is right. */
		else if (!evaluated || *value >= state->stack_start || expression->target == rule->link)
			lost |= bit;
	}

	state->registers[sp] = cfa;
	for (uint32_t rest = restored; rest; rest &= rest - 1)
		state->registers[__builtin_ctz(rest)] = values[__builtin_ctz(rest)];
	state->known = (state->known | restored | UINT32_C(1) << sp) & ~lost;
	return unwind_read_register(state, rule->link, &state->pc);
}
