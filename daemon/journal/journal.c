/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/journal/journal.h"

#include <inttypes.h>
#include <syslog.h>

#include "daemon/labels/owner.h"
#include "daemon/shared/journal-entry.h"
#include "lib/text.h"

static const struct {
	const char *id;
	const char *name;
	const char *subject;
} kinds[ENTRY_KIND_COUNT] = {
	[ENTRY_FILE_FAULT] = {MESSAGE_FILE_FAULT, "fault", "files with faults"},
	[ENTRY_FILE_MISSING] = {MESSAGE_FILE_MISSING, "missing", "files with missing IDs"},
	[ENTRY_RECORDER] = {MESSAGE_RECORDER, "recorder", "recorders"},
	[ENTRY_MISMATCH] = {MESSAGE_MISMATCH, "mismatch", "counts that differ from the kernel's"},
	[ENTRY_STACK] = {MESSAGE_STACK, "stack", "files in BPF stacks"},
};

/* The catalog has no conditions, so each entry brings the advice for its own reason. */
static const char *advice(enum reason reason)
{
	switch (reason) {
	case REASON_PAGE_NOT_CACHED:
		return "Repair the recording with \"buildidctl fix\".";
	case REASON_NOTE_OUT_OF_REACH:
		return "Repair the recording with \"buildidctl fix\". This is usual for a Go program, whose linker "
		       "leaves the ID out of the PT_NOTE segment; -ldflags=-linkmode=external avoids that. "
		       "Link other programs with the note in a PT_NOTE segment on the first page.";
	case REASON_ID_TOO_LONG:
		return "No record can hold it, so no repair is possible. Link with --build-id=sha1.";
	case REASON_NO_ID:
		return "Link it with --build-id. For Go, use 1.24 or later, or -ldflags=-B=gobuildid.";
	case REASON_NOT_ELF:
	case REASON_SHARED_MEMORY:
		return "Nothing needs doing.";
	case REASON_FILE_GONE:
		return "If you have a copy of that very version, use \"buildidctl fix --symfs\".";
	case REASON_UNREADABLE:
		return "Check its file system. A FUSE mount needs allow_other.";
	default:
		return "If many files were waiting to be read, raise --read-queue.";
	}
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static struct counts total_counts(const struct model *model)
{
	return (struct counts){
		.mmaps = model->totals.mmaps,
		.faults = model->totals.faults,
		.missing = model->totals.missing,
		.lost = model->totals.lost,
	};
}

static void add_counts(struct entry *entry, const struct counts *counts)
{
	entry_add_u64(entry, "BUILDID_MMAPS", counts->mmaps);
	entry_add_u64(entry, "BUILDID_FAULTS", counts->faults);
	entry_add_u64(entry, "BUILDID_MISSING", counts->missing);
	entry_add_u64(entry, "BUILDID_LOST", counts->lost);
}

static void add_process(struct entry *entry, uint32_t pid, const char *comm, const struct cgroup *cgroup)
{
	entry_add_u64(entry, "BUILDID_PID", pid);
	entry_add(entry, "BUILDID_COMM", comm);
	entry_add_u64(entry, "BUILDID_UID", cgroup->uid);
	owner_add_fields(entry, cgroup->path);
}

static bool begin_limited(struct journal *journal, struct entry *entry, enum entry_kind kind, int priority,
                          uint32_t uid)
{
	if (!budget_spend(&journal->budgets[kind], uid, journal->burst))
		return false;
	entry_begin(entry, priority, kinds[kind].id);
	return true;
}

static void note_outcome(struct journal *journal, enum entry_kind kind, bool sent)
{
	journal->budgets[kind].held_back += !sent;
}

void journal_start(const struct counter_info *info, const char *kernel, bool resumed)
{
	struct entry entry;

	entry_begin(&entry, LOG_INFO, MESSAGE_START);
	entry_add(&entry, "BUILDID_VERSION", PROJECT_VERSION);
	entry_add(&entry, "BUILDID_KERNEL", kernel);
	entry_add(&entry, "BUILDID_SOURCE", source_name(info->source));
	entry_add_u64(&entry, "BUILDID_RESUMED", resumed);
	entry_send(&entry, "%s build ID faults on Linux %s with the %s source: %s",
	           resumed ? "Still counting" : "Counting", kernel, source_name(info->source),
	           info->source_reason.text);
}

void journal_file(struct journal *journal, const struct sighting *sighting)
{
	enum entry_kind kind = sighting->first_was_fault ? ENTRY_FILE_FAULT : ENTRY_FILE_MISSING;
	const struct id_result *result = &sighting->result;
	char id[BUILD_ID_HEX_SIZE], place[OWNER_PHRASE_SIZE];
	struct entry entry;

	if (!begin_limited(journal, &entry, kind, kind == ENTRY_FILE_FAULT ? LOG_NOTICE : LOG_INFO,
	                   sighting->key.uid))
		return;
	hex_encode(result->id.bytes, result->id.size, id);
	entry_add(&entry, "BUILDID_PATH", sighting->path);
	entry_add(&entry, "BUILDID_REASON", reason_name(result->reason));
	entry_add(&entry, "BUILDID_MEANING", reason_meaning(result->reason));
	entry_add(&entry, "BUILDID_ADVICE", advice(result->reason));
	entry_add(&entry, "BUILDID_ID", id[0] ? id : NULL);
	entry_add_u64(&entry, "BUILDID_INODE", sighting->key.version.id.inode);
	entry_add_u64(&entry, "BUILDID_RECORDER_PID", sighting->recorder_pid);
	add_process(&entry, sighting->pid, sighting->comm, sighting->cgroup);
	note_outcome(journal, kind,
	             entry_send(&entry, "%s: %s when %s (pid %" PRIu32 ")%s mapped it (%s)%s%s",
	                        sighting->path, kind == ENTRY_FILE_FAULT ? "build ID fault" : "no build ID",
	                        sighting->comm, sighting->pid, owner_phrase(sighting->cgroup->path, place),
	                        reason_name(result->reason), id[0] ? ", recovered " : "", id));
}

void journal_stack_file(struct journal *journal, const struct stack_file *file)
{
	const struct hold_finding *finding = &file->finding;
	const char *cgroup = file->cgroup[0] ? file->cgroup : NULL;
	char id[BUILD_ID_HEX_SIZE], place[OWNER_PHRASE_SIZE];
	struct entry entry;

	if (!begin_limited(journal, &entry, ENTRY_STACK,
	                   finding->cause == CAUSE_PAGE_NOT_CACHED ? LOG_NOTICE : LOG_INFO, 0))
		return;
	entry_add(&entry, "BUILDID_PATH", finding->path);
	entry_add(&entry, "BUILDID_CAUSE", stack_cause_name(finding->cause));
	entry_add(&entry, "BUILDID_REASON", reason_name(finding->reason));
	entry_add(&entry, "BUILDID_ID", build_id_format(&finding->id, id));
	entry_add_u64(&entry, "BUILDID_INODE", finding->file.inode);
	entry_add_u64(&entry, "BUILDID_HELD", finding->held);
	entry_add_u64(&entry, "BUILDID_PID", file->pid);
	entry_add(&entry, "BUILDID_COMM", file->comm);
	owner_add_fields(&entry, cgroup);
	note_outcome(journal, ENTRY_STACK,
	             entry_send(&entry,
	                        "%s: a BPF profiler got no build ID for frames of %s (pid %" PRIu32
	                        ")%s (%s)%s",
	                        finding->path, file->comm, file->pid, owner_phrase(cgroup, place),
	                        reason_name(finding->reason) ?: stack_cause_name(finding->cause),
	                        finding->held ? "; its header is now held in memory" : ""));
}

void journal_recorder(struct journal *journal, const struct recorder *recorder, const struct counts *counts)
{
	struct entry entry;

	/* perf opens and closes a few events to see what the kernel takes. That is no recording. */
	if (counts->mmaps == 0 && counts->lost == 0)
		return;
	if (!begin_limited(journal, &entry, ENTRY_RECORDER,
	                   counts->faults || counts->lost ? LOG_NOTICE : LOG_INFO, recorder->uid))
		return;
	add_process(&entry, recorder->pid, recorder->comm, recorder->cgroup);
	add_counts(&entry, counts);
	note_outcome(journal, ENTRY_RECORDER,
	             entry_send(&entry,
	                        "%s (pid %" PRIu32 "): failed to parse %" PRIu64 " build IDs, lost %" PRIu64
	                        " records",
	                        recorder->comm, recorder->pid, counts->faults, counts->lost));
}

void journal_mismatch(struct journal *journal, const struct event *event)
{
	const struct recorder *recorder = event->recorder;
	struct entry entry;

	if (!begin_limited(journal, &entry, ENTRY_MISMATCH, LOG_WARNING, recorder->uid))
		return;
	add_process(&entry, recorder->pid, recorder->comm, recorder->cgroup);
	add_counts(&entry, &event->counts);
	entry_add_u64(&entry, "BUILDID_EVENT", event->id);
	entry_add_u64(&entry, "BUILDID_KERNEL_FAULTS", event->kernel_faults);
	note_outcome(journal, ENTRY_MISMATCH,
	             entry_send(&entry,
	                        "%s (pid %" PRIu32 "), event %" PRIu64 ": counted %" PRIu64
	                        " fault%s, but the kernel counted %" PRIu64,
	                        recorder->comm, recorder->pid, event->id, event->counts.faults,
	                        plural(event->counts.faults), event->kernel_faults));
}

static void renew_budget(struct journal *journal, enum entry_kind kind)
{
	uint64_t held_back = journal->budgets[kind].held_back;
	struct entry entry;

	journal->budgets[kind] = (struct budget){};
	if (held_back == 0)
		return;
	entry_begin(&entry, LOG_NOTICE, MESSAGE_HELD_BACK);
	entry_add(&entry, "BUILDID_KIND", kinds[kind].name);
	entry_add_u64(&entry, "BUILDID_HELD_BACK", held_back);
	if (!entry_send(&entry, "Held back %" PRIu64 " message%s about %s", held_back, plural(held_back),
	                kinds[kind].subject))
		journal->budgets[kind].held_back = held_back;
}

bool journal_summary(struct journal *journal, const struct model *model, struct summarized *last)
{
	struct counts totals = total_counts(model), *before = &last->counts;
	uint64_t dropped = model_dropped(model);
	struct entry entry;

	for (enum entry_kind kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		renew_budget(journal, kind);
	if (memcmp(&totals, before, sizeof(totals)) == 0 && dropped == last->dropped)
		return false;

	entry_begin(&entry, LOG_INFO, MESSAGE_SUMMARY);
	add_counts(&entry, &totals);
	entry_add_u64(&entry, "BUILDID_DROPPED", dropped);
	if (entry_send(&entry,
	               "Totals: mmaps %" PRIu64 " (+%" PRIu64 "), faults %" PRIu64 " (+%" PRIu64
	               "), missing %" PRIu64 ", lost %" PRIu64 ", dropped %" PRIu64,
	               totals.mmaps, totals.mmaps - before->mmaps, totals.faults,
	               totals.faults - before->faults, totals.missing, totals.lost, dropped))
		*last = (struct summarized){.counts = totals, .dropped = dropped};
	return true;
}
