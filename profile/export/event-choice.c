/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/event-choice.h"

#define MODIFIERS "behkpuDGHIPRSW"

struct event_choice event_choice_make(const char *wanted, bool any_modifiers)
{
	return (struct event_choice){
		.wanted = wanted,
		.any_modifiers = any_modifiers,
		.events.value_size = sizeof(struct seen_event),
		.chosen = -1,
	};
}

void event_choice_done(struct event_choice *choice)
{
	interned_done(&choice->events);
	free(choice->numbers);
}

/* As in "cycles:Pu" and "cpu/cycles/Pu". */
static size_t length_without_modifiers(const char *name)
{
	size_t length = strlen(name);

	while (length > 0 && strchr(MODIFIERS, name[length - 1]))
		length--;
	if (length > 0 && name[length - 1] == ':')
		return length - 1;
	return length > 0 && name[length - 1] == '/' ? length : strlen(name);
}

static bool matches_loosely(const struct event_choice *choice, const char *name)
{
	size_t length =
		choice->any_modifiers ? length_without_modifiers(choice->wanted) : strlen(choice->wanted);

	return length == length_without_modifiers(name) && strncmp(name, choice->wanted, length) == 0;
}

/* A recording may have the same name twice. The key is the name, a 0, and how often it came before. */
static int add_event(struct event_choice *choice, struct interned *names, const char *name)
{
	size_t size = strlen(name) + 1;
	_cleanup_free_ char *key = malloc(size + sizeof(unsigned));
	int number = key ? interned_add(names, name, size) : -ENOMEM;
	unsigned *repeats;

	if (number < 0)
		return number;
	repeats = interned_value(names, number);
	memcpy(mempcpy(key, name, size), repeats, sizeof(*repeats));
	++*repeats;
	return interned_add(&choice->events, key, size + sizeof(*repeats));
}

int event_choice_begin(struct event_choice *choice, const struct events *events)
{
	_cleanup_(interned_done) struct interned names = {.value_size = sizeof(unsigned)};
	bool has_exact = false;

	free(choice->numbers);
	choice->numbers = calloc(events->n_events + 1, sizeof(*choice->numbers));
	if (!choice->numbers)
		return -ENOMEM;
	for (size_t i = 0; i < events->n_events && choice->wanted; i++)
		has_exact |= streq(events->list[i].name, choice->wanted);

	for (size_t i = 0; i < events->n_events; i++) {
		int number = choice->numbers[i] = add_event(choice, &names, events->list[i].name);
		struct seen_event *event;

		if (number < 0)
			return number;
		event = interned_value(&choice->events, number);
		event->name = interned_key(&choice->events, number);
		event->is_clock = events->list[i].period_is_ns;
		event->is_wanted = !choice->wanted || (has_exact ? streq(event->name, choice->wanted)
		                                                 : matches_loosely(choice, event->name));
	}
	return 0;
}

enum event_verdict event_choice_count(struct event_choice *choice, size_t index)
{
	int number = choice->numbers[index];
	struct seen_event *event = interned_value(&choice->events, number);

	event->samples++;
	if (number == choice->chosen)
		return EVENT_TAKE;
	if (!event->is_wanted || (choice->chosen >= 0 && choice->chosen < number))
		return EVENT_SKIP;
	choice->chosen = number;
	return EVENT_TAKE_INSTEAD;
}
