buildidctl(1)

; SPDX-License-Identifier: GPL-2.0-only

# NAME

buildidctl - keep the function names of perf recordings across deploys

# SYNOPSIS

*buildidctl record* [_OPTIONS_] [_PERF-RECORD-OPTIONS_] [*--*] [_COMMAND_...]++
*buildidctl* *export*|*report*|*fix*|*archive* [*-i* _FILE_]... [_OPTIONS_]++
*buildidctl* [*status*]|*events*|*files*|*cgroups*|*watch*|*vault*|*metrics* [_OPTIONS_]++
*buildidctl* *check*|*selftest*|*ledger export*

# DESCRIPTION

The samples of a recording lose their names when a binary is gone, or when a
record lacks its build ID. *buildidctl* keeps the binaries, puts the IDs back, and
writes flame graphs and bundles for other machines. It also shows what
*buildid-statd*(8) has counted and kept. The manual, in
_/usr/share/doc/buildid-statd_, defines the terms and explains each reason.

In paths and names, a control character or a byte that is not UTF-8 reads
*\\xNN*, and a backslash is doubled. A value that is not known is *-* in a table
and *null* in JSON.

# OPTIONS

Every verb takes these, before or after its name.

*--json*
	Print JSON: one object, or one line for each recording. Later releases may
	add keys.

*--socket*=_PATH_
	The daemon's socket. The default is _/run/buildid-statd/stats.sock_.

*-h*, *--help*
	Show the verbs, or the options of one.

*--version*
	Show the version.

# RECORDINGS

These verbs also work without a daemon. Root follows no other user's symbolic
link to an output. All but *record* take these options:

*-i*, *--input*=_FILE_
	A recording, by default _perf.data_. *-* is standard input. It may be
	repeated, and but for *fix* it may be a bundle.

*--ledger*=_FILE_
	Take IDs from the output of *ledger export*.

*--trust-path*
	Where the mapped file cannot be verified, take the one now at its path.
	If that has been replaced, the names are wrong.

*--symfs*=_DIR_
	Likewise, with the files below _DIR_.

*--debuginfod*
	Fetch what is still missing from the servers in *DEBUGINFOD_URLS*. Not for
	*report*.

*-v*, *--verbose*
	Say why each origin of IDs declined.

## record

Takes the place of *perf record*, and takes its options. It keeps what names the
samples while that still exists, and repairs the recording, or each part of a
rotated one. After a leading *--*, all options but *-o* are perf's.

*-o*, *--output*=_FILE_
	The recording. The default is _perf.data_, and *-* is standard output.

*--no-fix*
	Store the counts, but leave the records as they are.

*--no-cache*
	Copy nothing into perf's cache.

*--limit-cache*=_MIB_
	After each part, remove what has gone unneeded the longest until the cache
	fits.

## export

Writes a profile with the names in it. Several inputs become one profile.

*-o*, *--output*=_OUT_
	It ends in _.html_ for a flame graph, _.folded_, or _.pb.gz_ for pprof. The
	default is _FILE.html_, and *-* prints folded stacks.

*--format*=_FORMAT_
	*html*, *folded* or *pprof*, whatever the ending.

*--base*=_FILE_
	Show the change from this recording or bundle.

*--pid*=_PID_
	Only these processes.

*--comm*=_NAME_
	Only processes and threads with this name.

*--event*=_NAME_
	This event, and not the first that has samples.

*--since*=_TIME_
	Only from this time on: "2026-03-01 14:30:05", 14:30 or @1772375405.

*--until*=_TIME_
	Only before this time.

*--inline*
	Show inlined functions, also without *--call-graph dwarf*.

*--no-inline*
	Show none.

JSON: *output*, *format*, *event*, *samples*, *samples_named*, *frames* and
*frames_named*. With *--base* also *base*, and the 100 largest *changes*, each with
*function*, *file*, *self_percent*, *total_percent*, *base_self_percent* and
*base_total_percent*.

## report

Shows how many samples will keep their names, what puts the others at risk, and
which records lack their ID. It changes nothing.

*--fail-under*=_PERCENT_
	Exit with 1 if fewer samples than that will keep their names.

## fix

Puts the missing IDs into a recording.

*-o*, *--output*=_FILE_
	Write here, where *-* is standard output. Without it the input is replaced.

*--cache*
	Also keep what names the samples in perf's cache, and change the records
	that perf would name wrongly or not at all.

*--all*
	Also turn MMAP records, which have no room for an ID, into MMAP2 records.

## archive

Writes a bundle: a tar file with the repaired recordings and all that names their
samples.

*-o*, *--output*=_BUNDLE_
	The default is _FILE.tar.zst_, and *-* is standard output.

*--keep-stacks*
	Leave copies of the stack as they are, with the programs' data.

## JSON of record, report, fix and archive

*names*
	*samples*, and how many of them are *kept*; *frames*, and *frames_named*.

*at_risk*, *unnamed_callers*
	Rows of *path*, *samples*, *as_caller*, *frames*, *build_id*, *content_id*, *risk*
	and *reason*. The second list has the files that cost no sample its name.

*fixed*, *repaired*, *unfixed*, *files*
	How many records were repaired, and rows of *path*, *records*,
	*synthesized*, *samples*, *build_id*, *origin* and *reason*. *report* has only the
	last list.

*content_ids*
	Rows of *path*, *build_id* and the ID that it *replaces*.

*faults*, *lost*, *missing*
	The counts of *record* and *report*. *report* adds *records* by type, the
	*eligible* MMAP2 records and the *plain* MMAP records, *missing_from_kernel*,
	*missing_synthesized*, *repairable* and *samples_exact*.

*path*, *cached*, *start_ns*, *start_basis*
	The recording, the binaries in the cache, and the earliest time at which
	it can have begun, with how that is known.

*bundle*, *binaries*, *debug_files*, *jit_maps*, *kallsyms*, *commands*, *recordings*
	What *archive* wrote, and how to open it.

# THE DAEMON

Anyone may read the totals. Everything else shows root all, and any other user
only what that user's own recorders saw. The JSON is that of the Varlink
interfaces, which _socket.md_ describes.

## status

The default. Shows the totals, the vault, BPF stacks and the files with the most
faults.

## events

Lists events by recorder, closed ones included.

*--all*
	Also list the events that counted nothing, as JSON always does.

## files

Lists the files whose records lack an ID, worst first, with the reason and the
first process that mapped each. For root, a second table, in JSON *stack_files*,
lists the files whose frames got no ID in a BPF profiler's stacks.

## cgroups

Lists the cgroups of the processes that mapped those files.

## watch

Prints each record without an ID as it happens, in JSON one object a line. If
they come too fast, a line says how many were *skipped*. It fails when the daemon
stops.

## Filters

The last four verbs take these. A row must pass all that are given.

*--pid*=_PID_
	Only this recorder, or this process that mapped a file. Not for *cgroups*.

*--cgroup*=_NAME_
	Only this cgroup and those below it, or this unit, machine, container or
	pod. An event belongs to its recorder's cgroup.

*--faults*
	Only rows with faults.

## vault

Lists the files that the daemon has kept, and why it has not kept others. The
JSON has the totals as *vault*, and the lists *binaries* and *companions*, which are
debug files and JIT maps.

*--wait*
	First wait for the copies that are under way.

## ledger export

Prints the IDs that the daemon has read, for *--ledger* on another machine.

## metrics

Prints the totals in Prometheus's text format. There is no JSON form.

*-o*, *--output*=_FILE_
	Replace _FILE_ atomically. If the daemon does not answer, it says
	*buildid_statd_up 0* and the verb fails.

## check

Shows what this kernel supports, by attaching the BPF programs. It needs root and
no daemon, and fails if the daemon could not run.

*-v*, *--verbose*
	Show libbpf's and the verifier's messages.

## selftest

Causes three faults, and compares the daemon's counts and IDs with its own perf
ring. As root it also tests BPF stacks. The JSON has *passed*, *event*, and *checks*,
each with *name*, *passed*, *expected* and *daemon*.

*--dir*=_DIR_
	Make the files here, on a disk that allows programs, and not in _/var/tmp_.

# EXIT STATUS

0 when done, 1 on failure and 2 for wrong usage. *record* passes on the status of
a perf that failed. When the reader of a pipe leaves, *buildidctl* ends without a
message.

# ENVIRONMENT

*NO_COLOR*
	If not empty, tables have no colour.

*TMPDIR*
	Where piped recordings and unpacked bundles are kept meanwhile. The default
	is _/var/tmp_.

# SEE ALSO

*buildid-statd*(8), *perf-record*(1), *perf-report*(1)
