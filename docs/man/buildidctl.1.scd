buildidctl(1)

; SPDX-License-Identifier: GPL-2.0-only

# NAME

buildidctl - keep the function names of perf recordings across deploys

# SYNOPSIS

*buildidctl* [_OPTIONS_] [*status*]++
*buildidctl* *events*|*files*|*cgroups*|*watch* [_FILTERS_]++
*buildidctl* *check*|*selftest*|*metrics* [_OPTIONS_]++
*buildidctl vault* [*--wait*]++
*buildidctl record* [_OPTIONS_] [_PERF-RECORD-OPTIONS_] [*--*] [_COMMAND_...]++
*buildidctl report* [*-i* _FILE_] [_OPTIONS_] [_FILE_...]++
*buildidctl fix* [*-i* _FILE_] [*-o* _FILE_] [_OPTIONS_] [_FILE_...]++
*buildidctl archive* [*-i* _FILE_] [*-o* _BUNDLE_] [_OPTIONS_]++
*buildidctl ledger export*

# DESCRIPTION

A recording names each binary by its ELF build ID. Its samples lose their names
when that binary is gone, or when a record lacks the ID. *buildidctl* records with
perf, puts missing IDs back, keeps the binaries, and packs both for another
machine. It also shows what *buildid-statd*(8) has counted and kept.

Anyone may read the totals. Everything else shows root all, and any other user
only what that user's own recorders saw.

In paths and names, a control character or a byte that is not UTF-8 reads
*\\xNN*, and a backslash is doubled. That holds in JSON too. A value that is not
known is *-* in a table and *null* in JSON.

# TERMS

*event*
	One perf event, known by its *PERF_FORMAT_ID*. An inherited child counts
	toward its parent.

*recorder*
	The process that opened a set of events, such as one *perf record*.

*mmap*
	An MMAP2 record of an executable mapping of a regular file, written for an
	event that asks for build IDs.

*fault*
	An mmap without an ID because a page was not in memory.

*missing*
	An mmap without an ID for any reason, faults included.

*lost*
	Records of any kind that the event's ring dropped. These are not faults.

*dropped*
	Details that the daemon itself could not keep.

*reason*
	Why a record has no ID, why a repair left it, or why the vault has no copy.
	The manual's _reasons.md_ explains each, with its cure. The package puts it
	in _/usr/share/doc/buildid-statd_.

*source*
	How the daemon learns of a fault. See *buildid-statd*(8).

*origin*
	Where a repair got an ID.

# OPTIONS

Every verb takes these, before or after its name.

*--json*
	Print one JSON object. Later releases may add keys.

*--socket*=_PATH_
	The daemon's socket. The default is _/run/buildid-statd/stats.sock_.

*-h*, *--help*
	Show the verbs, or the options of one.

*--version*
	Show the version.

# QUERIES

## status

The default. Shows how the daemon learns of faults and why, the totals, the
reasons for missing IDs, what was dropped, how often the kernel skipped a hook,
the counts of the vault and of BPF stacks, and the files with the most faults.

JSON: *source*, *vault*, *stacks*, and *totals* with *mmaps*, *faults*,
*missing*, *lost* and *dropped*.

## events

Lists events by recorder, closed ones included, with a total for each recorder
that has several. A *partial* event is older than the count, which lacks its
earlier mmaps. *KERNEL-FAULTS* is the count of a kernel with the patch series.

*--all*
	Also list the events that counted nothing. Without it, only a running
	recorder that has counted nothing yet keeps one such row. JSON always has
	every event.

JSON: *events*, each with *id*, *pid*, *comm*, *open*, *mmaps*, *faults*,
*missing*, *lost* and *kernel_faults*.

## files

Lists the file versions whose records lack an ID, worst first. Each has its
reason, the ID if the daemon has read it, and the first process that mapped it,
with its pod, container, machine or unit.

JSON: *files*, each with *path*, *faults*, *missing*, *reason*, *build_id*,
*unit*, *container*, *machine*, *pod_namespace*, *pod_name* and *pod_uid*.

For root, a second table lists the files whose frames got no ID in the stacks of
a BPF profiler. In JSON that is *stack_files*.

## cgroups

Lists the cgroups of the processes that mapped those files, worst first.

JSON: *cgroups*, each with *path*, *faults*, *missing*, and the names that
*files* has.

## watch

Prints a line for each record without an ID as it happens: the time, *fault* or
*missing*, the process, its unit or container, and the path. A line on standard
error says that the watch has begun. If records come too fast, some are left out
and a line says how many. It fails when the daemon stops or restarts.

JSON: one object a line, with *time_usec*, *event*, *fault*, *pid*, *comm* and
*path*, or with *skipped* alone.

## Filters

*events*, *files*, *cgroups* and *watch* take these. A row must pass all that
are given, and a recorder's total is that of the rows shown.

*--pid*=_PID_
	Only this recorder or mapping process, by its pid on the host. Not for
	*cgroups*.

*--cgroup*=_NAME_
	Only this cgroup path and those below it, this unit, this LXC or nspawn
	machine, the container whose ID starts with _NAME_, or this pod. A pod is
	given as _POD_, _NAMESPACE_/_POD_ or its UID, and _NAMESPACE_/ stands for
	all the pods in it. An event belongs to its recorder's cgroup.

*--faults*
	Only rows with faults.

## metrics

Prints the totals in Prometheus's text format. There is no JSON form.

*-o*, *--output*=_FILE_
	Replace _FILE_ atomically, for node_exporter's textfile collector. If the
	daemon does not answer, _FILE_ says *buildid_statd_up 0* and the verb fails.

# CHECKS

## check

Shows what this kernel supports, and why, by loading and attaching the BPF
programs. It needs root, or *CAP_BPF* and *CAP_PERFMON*, and no daemon. It fails
if no source works.

*-v*, *--verbose*
	Show libbpf's and the verifier's messages, and why the optional *parse*
	source does not attach.

## selftest

Opens a perf event, maps one cached file and three that it has evicted, and
compares the daemon's counts with the event's own ring. It also checks the IDs
that the daemon reads. The three faults stay in the totals and the journal. It
needs root, or a *kernel.perf_event_paranoid* of 2 or less.

As root it also takes a BPF stack in a file whose header is evicted. It checks
that the daemon counts the frame, and holds the header so that the ID comes back.

*--dir*=_DIR_
	Make the files in _DIR_, which must be on a disk and not mounted *noexec*.
	The default is _/var/tmp_. No file stays behind.

JSON: *passed*, *event*, and *checks*, each with *name*, *passed*, *expected*
and *daemon*.

# RECORDINGS

A record gets the ID of the very file version that was mapped, or none and a
reason. IDs come from an exported ledger, the daemon, processes that still run,
and the file at the recorded path if it can be shown to be the same. These verbs
also work without a daemon.

## record

Takes the place of *perf record*, and takes its options. It copies binaries into
perf's build ID cache while they still exist, repairs the recording, and says how
many samples will keep their names. With *--switch-output* it does so for each
file as perf closes it. After a leading *--*, all options but *-o* are perf's.

*-o*, *--output*=_FILE_
	The recording. The default is _perf.data_, and *-* is standard output.

*--no-fix*
	Store the counts, but leave the records as they are.

*--no-cache*
	Do not add the sampled binaries to perf's build ID cache.

## report

Shows how many samples will keep their names and what puts the others at risk.
Then it shows which records lack their ID, and which of them *fix* can repair. It
changes nothing. With several recordings, the JSON has a line for each.

*--fail-under*=_PERCENT_
	Exit with 1 if fewer samples than that will keep their names.

*-i*, *--input*=_FILE_
	The recording. The default is _perf.data_, and *-* is standard input.

*--ledger*=_FILE_
	Take IDs from the output of *ledger export*.

*-v*, *--verbose*
	Say on standard error why each origin of IDs declined.

*--trust-path*
	Where the mapped file cannot be verified, take the one now at its path.
	If that has been replaced, the ID is wrong.

*--symfs*=_DIR_
	Likewise, with the files below _DIR_.

JSON: *names* with *samples* and *kept*; *at_risk*;
*records* with *mmap*, *mmap2*, *sample*, *lost* and *lost_samples*; and
*eligible*, *missing*, *faults*, *lost* and *fixed*.

## fix

Puts the missing IDs into a recording. It takes the options of *report* but
*--fail-under*, and:

*-o*, *--output*=_FILE_
	Write here, where *-* is standard output. Without it the input is replaced.

*--all*
	Also turn MMAP records, which have no room for an ID, into MMAP2 records.

*--cache*
	Add the sampled binaries to perf's build ID cache, from the daemon's vault
	or from this host.

*--debuginfod*
	With *--cache*, fetch what is still missing from the servers in
	*DEBUGINFOD_URLS*.

JSON: *fixed*, and *unfixed*, each with *path*, *reason* and *records*.

## vault

Lists the binaries that the daemon has kept, and gives the reason for each one
that it has not. *fix --cache* and *archive* take binaries from there.

*--wait*
	First wait for the copies that are under way.

JSON: *vault* with the totals, or null if it is off, and *binaries*.

## archive

Writes a bundle: a tar file with the repaired recording and all that is needed to
name its samples. It prints the commands to use on the other machine, which needs
only tar, zstd and perf. It takes *-i*, *--ledger*, *--trust-path*, *--symfs*,
*--debuginfod* and *-v* as *fix* does, and leaves the recording as it is.

*-o*, *--output*=_BUNDLE_
	The default is _FILE.tar.zst_, and *-* is standard output. A name that ends
	in _.tar_, _.gz_, _.tgz_, _.xz_ or _.bz2_ chooses another compression.

## ledger export

Prints the IDs that the daemon has recovered, for *fix --ledger* on another
machine.

# EXIT STATUS

0 when done, 1 on failure and 2 for wrong usage. *record* passes on the status of
a perf that failed. When the reader of a pipe leaves, *buildidctl* ends without a
message.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	The servers that *--debuginfod* asks. Without that option none is asked.

*NO_COLOR*
	If not empty, tables have no colour. They have none off a terminal either.

*TMPDIR*
	Where a recording that comes through a pipe is kept meanwhile. The default
	is _/var/tmp_.

# EXAMPLES

Find the units with faults, and then the files of one:

```
buildidctl cgroups --faults
buildidctl files --cgroup nginx.service
```

Record the whole machine for ten seconds, and repair the recording:

```
buildidctl record -a -g sleep 10
```

Pack it for another machine:

```
buildidctl archive -o profile.tar.zst
```

Repair a recording on another machine:

```
buildidctl ledger export > ids
buildidctl fix --ledger ids -i perf.data -o fixed.data
```

# SEE ALSO

*buildid-statd*(8), *perf-record*(1), *perf-buildid-cache*(1), *perf_event_open*(2)
