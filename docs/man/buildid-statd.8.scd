buildid-statd(8)

; SPDX-License-Identifier: GPL-2.0-only

# NAME

buildid-statd - count and recover missing build IDs, and keep profiled binaries

# SYNOPSIS

*systemctl enable --now buildid-statd*++
*buildid-statd* [_OPTIONS_]

# DESCRIPTION

*buildid-statd* uses BPF to count the MMAP2 records that the kernel writes
without the build ID that a profiler asked for. It counts by event, recorder,
file and cgroup, and also counts the records that perf's rings lose. It reads the
ID of each such file while the file exists, and keeps it in a ledger from which
*buildidctl*(1) repairs recordings. That page defines the terms.

It also copies the binaries that recorders see into a vault, and counts and
prevents the build ID faults of BPF profilers' stacks.

It needs a kernel with BTF, and *CAP_BPF* and *CAP_PERFMON*. *buildidctl check*
says whether this kernel will do. The unit runs it as the user *buildid-statd*,
with three more capabilities for the worker that reads other users' files.

Under systemd the counting goes on across a restart or a crash, and ends with
*systemctl stop*. Without systemd the daemon stays in the foreground until
*SIGINT* or *SIGTERM*.

# OPTIONS

Defaults are in parentheses. A change of *--source*, *--max-events* or
*--max-files* starts the count anew.

*--source*=_SOURCE_ (auto)
	How to learn of a fault. *parse* hooks the kernel's build ID parser, and
	needs a kernel with the patch series. *pagecache* works on a stock kernel:
	for a record without an ID, it looks at the page cache as the parser did.
	*auto* takes *parse* if that attaches.

*--socket*=_PATH_ (/run/buildid-statd/stats.sock)
	Where to listen, unless systemd hands in the socket.

*--state-dir*=_PATH_
	Where the ledger and the vault are. The default is *$STATE_DIRECTORY*,
	which the unit sets. With neither, IDs are kept in memory only, and there is
	no vault.

*-h*, *--help*
	Show the options.

*--version*
	Show the version.

## Tables

What a full table costs in detail shows as *dropped*.

*--max-events*=_N_ (32768)
	Open events that are counted one by one.
	The default is 1024 for each CPU if that is more.

*--keep-events*=_N_ (4096)
	Closed events that are kept. The oldest go first.
	The default is 1024 for each CPU if that is more.

*--max-files*=_N_ (16384)
	Rows for files. For each recorder and cgroup, a file takes one, and one
	more for each CPU on which it was mapped. The least recently active go
	first.
	The default is 512 for each CPU if that is more.

## Journal

*--summary-interval*=_SECONDS_ (60)
	The time between summaries. There is none if nothing has changed.

*--journal-burst*=_N_ (100)
	Entries of one kind for one user in that time. A later entry says how many
	were held back.

## Clients

*--max-clients*=_N_ (1024)
	Open connections.

*--max-clients-per-user*=_N_ (128)
	Those of any one user but root.

## Ledger

*--ledger-max-size*=_MIB_ (64)
	The size of the ledger.

*--ledger-max-age*=_DAYS_ (90)
	The age of its oldest rows.

*--read-queue*=_N_ (4096)
	Files that may wait to be read.

*--read-timeout*=_SECONDS_ (5)
	The time to read one file, after which it counts as *unreadable*.

## Vault

*--vault-max-size*=_MIB_ (1024)
	The size of the vault, where the daemon keeps a copy of each binary that
	a recorder sees. 0 turns it off.

*--vault-max-age*=_DAYS_ (30)
	How long a binary stays after a recorder last saw it.

*--vault-keep-free*=_MIB_ (0)
	The free space that a new copy must leave on the disk. 0 stands for 15%
	of the disk, and at most 4 GiB.

## BPF stacks

The daemon also counts the frames for which BPF profilers get no build ID. Where
a file's ELF header is not in memory, it locks that page while a process runs
the file.

*--stacks*=*yes*|*no* (yes)
	Whether to count frames. With *no*, no header is held either.

*--hold-files*=_N_ (4096)
	The most files whose header is held. 0 turns holding off.

*--hold-idle*=_SECONDS_ (30)
	How long headers stay after a profiler last asked for an ID.

# SETTINGS

The unit takes its options from *OPTIONS* in _/etc/default/buildid-statd_:

```
# A busy build machine.
OPTIONS="--max-files=65536 --summary-interval=300"
```

systemd reads that file, not a shell. It may have quotes, blank lines, comments
on lines of their own, and CRLF line ends. systemd passes over a line that starts
with *export* or with a byte order mark.

Apply a change with *systemctl restart buildid-statd*. A bad value stops the
start, and the journal names it.

# JOURNAL

There is an entry for the start, for the first fault or missing ID of a file, for
a recorder that ends, and for the totals. Each kind has a fixed *MESSAGE_ID* and
fields that start with *BUILDID\_*. The catalog says what to do about each:

```
journalctl -x -u buildid-statd
journalctl -o verbose BUILDID_COMM=perf
```

# SOCKET

The socket speaks Varlink. Anyone may connect and read the totals. The other
methods show root everything, and any other user only what that user's own
recorders saw.

```
varlinkctl introspect /run/buildid-statd/stats.sock io.buildid.Stats
```

# UNITS

*buildid-statd.service*
	The daemon.

*buildid-statd.socket*
	Starts it on the first query. Nothing is counted before then.

*buildid-statd-metrics.socket*
	Off by default. Serves _/metrics_ to Prometheus on 127.0.0.1:19747, from a
	separate program without privileges. The daemon never touches the network.

*buildid-statd-debuginfod.service*
	Off by default. Runs *debuginfod*(8) over the files in the vault that
	belong to root and that every user may read. It listens on 127.0.0.1:8002,
	which *buildid-statd-debuginfod.socket* sets.

# FILES

_/etc/default/buildid-statd_
	The settings.

_/run/buildid-statd/stats.sock_
	The socket.

_/var/lib/buildid-statd/ledger.db_
	The ledger. A corrupt one is set aside in the same directory.

_/var/lib/buildid-statd/vault_
	The vault.

_/var/log/pods_
	The names of its directories give the namespace and name of each Kubernetes
	pod.

_/usr/share/buildid-statd/buildid-statd.rules.yml_
	Alert rules for Prometheus, under the prefix of the installation.

# EXIT STATUS

0 after a signal to stop, 1 on failure and 2 for a bad option.

# SEE ALSO

*buildidctl*(1), *perf-record*(1), *systemd.exec*(5), *varlinkctl*(1)
