buildid-statd(8)

; SPDX-License-Identifier: GPL-2.0-only

# NAME

buildid-statd - count and recover missing build IDs, and keep profiled binaries

# SYNOPSIS

*systemctl enable --now buildid-statd*++
*buildid-statd* [_OPTIONS_]

# DESCRIPTION

*buildid-statd* copies the binaries, debug files and JIT maps that perf sees into a
vault. It counts the records that lack a build ID and those that perf loses, and
keeps the missing IDs in a ledger. *buildidctl*(1) takes names and IDs from both.
It also counts and prevents the build ID faults of BPF profilers.

It needs a kernel with BTF; *buildidctl check* says whether this one will do.
Under systemd the counting goes on across a restart or a crash, and ends with
*systemctl stop*. Without systemd the daemon stays in the foreground. On
SIGTERM or SIGINT it takes up to ten seconds to finish its copies; a second
signal ends it at once.

# OPTIONS

Defaults are in parentheses. A change of *--source*, *--max-events* or
*--max-files* starts the count anew.

*--source*=_SOURCE_ (auto)
	How to learn of a fault: *parse*, which needs the patched kernel, or
	*pagecache*. *auto* takes the first if it can.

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

*--max-events*=_N_ (32768)
	Open events that are counted one by one; 1024 for each CPU if that is more.

*--keep-events*=_N_ (4096)
	Closed events that are kept; 1024 for each CPU if that is more.

*--max-files*=_N_ (16384)
	Rows for files; 512 for each CPU if that is more.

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
	The time to find and read one file, after which it counts as *unreadable*.
	One step of a copy gets four times as long.

## Vault

*--vault-max-size*=_MIB_ (1024)
	The size of the vault. 0 turns it off.

*--vault-max-age*=_DAYS_ (30)
	How long a binary stays after a recorder last saw it.

*--vault-keep-free*=_MIB_|_N_%
	The free space that a new copy must leave on the disk. The default, and 0,
	is 15% and at most 4 GiB.

## BPF stacks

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

# UNITS

*buildid-statd.service*
	The daemon.

*buildid-statd.socket*
	Starts it on the first query. Nothing is counted before then.

*buildid-statd-metrics.socket*
	Off by default. Serves _/metrics_ on 127.0.0.1:19747.

*buildid-statd-debuginfod.service*
	Off by default. Serves the vault's public files on 127.0.0.1:8002.

# FILES

_/etc/default/buildid-statd_
	The settings.

_/var/lib/buildid-statd_
	The ledger and the vault.

# EXIT STATUS

0 after a signal to stop, 1 on failure and 2 for a bad option.

# SEE ALSO

*buildidctl*(1), *perf-record*(1), *systemd.exec*(5), *varlinkctl*(1)
