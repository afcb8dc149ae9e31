/* SPDX-License-Identifier: GPL-2.0-only */
/* What the verbs that take a filter have in common. */
#pragma once

#include "cli/show/listing.h"
#include "lib/varlink/client.h"

#define PID_FILTER_HELP "      --pid=PID        Only this recorder or mapping process\n"
#define FILTER_HELP \
	"      --cgroup=NAME    Only this cgroup and those below it, or this unit, container or pod\n" \
	"      --faults         Only rows with faults\n"

/* Turns the command line into a method's parameters. Returns 0, or what the verb should return. */
int parse_filter(int argc, char **argv, bool takes_pid, json_object **ret_parameters);

struct list_verb {
	const char *method;
	const char *key; /* of the list, in the reply and in our JSON */
	void (*sort)(struct listing *listing);
	int (*render)(const struct listing *listing, FILE *out);
	/* If set, takes dull rows out of the table unless --all is given, and returns how many. */
	size_t (*hide)(struct listing *listing);
	bool takes_pid;
	bool with_stack_files; /* which follow as a second list, if there are any */
};

/* The verb's `details` are a struct list_verb. */
int run_list_verb(int argc, char **argv);
