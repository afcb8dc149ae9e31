/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <getopt.h>
#include <stdbool.h>

#include "lib/macro.h"

#define EXIT_USAGE 2

struct verb {
	const char *name;
	const char *summary;
	const char *arguments; /* what follows the verb in the usage line, or NULL */
	const char *help;      /* the verb's own options, or NULL */
	/* argv[0] is the verb. Returns the exit status, or a negative errno that it has logged. */
	int (*run)(int argc, char **argv);
	const void *details; /* for a `run` that serves several verbs */
};

extern const struct verb verb_status, verb_events, verb_files, verb_cgroups, verb_watch, verb_check,
	verb_selftest, verb_record, verb_report, verb_fix, verb_archive, verb_export, verb_ledger, verb_vault,
	verb_metrics;

extern const struct verb *current_verb;

/* The options that every verb takes, before or after its name. */
extern bool arg_json;
extern const char *arg_socket;

/*
 * getopt_long() for a verb's own options, which may be NULL. It serves the common ones itself, and
 * exits after --help, --version or wrong usage. Long-only options take values from 0x100 to 0xfff.
 */
int verb_getopt(int argc, char **argv, const char *short_options, const struct option *long_options);

/* Says what is wrong and where the help is. Returns EXIT_USAGE. */
int usage_error(const char *format, ...) _printf_(1, 2);
