/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives each perf event a slot from its opening to its end, and keeps its lost count. */
#pragma once

#include <linux/magic.h>

#include "bpf/cells.bpf.h"
#include "bpf/cgroup.bpf.h"
#include "bpf/vault.bpf.h"

static __always_inline void announce_event(__u64 id)
{
	struct event_note note = {.kind = NOTE_EVENT, .id = id};

	send_note(&note, sizeof(note));
}

/* Events that only count have no records to lose. */
static __always_inline bool is_tracked(struct perf_event *event)
{
	const __u64 records = ATTR_FLAG(build_id) | ATTR_FLAG(mmap) | ATTR_FLAG(mmap2) |
	                      ATTR_FLAG(mmap_data) | ATTR_FLAG(comm) | ATTR_FLAG(task) |
	                      ATTR_FLAG(context_switch) | ATTR_FLAG(namespaces) | ATTR_FLAG(ksymbol) |
	                      ATTR_FLAG(bpf_event) | ATTR_FLAG(cgroup) | ATTR_FLAG(text_poke);

	if (BPF_CORE_READ(event, parent) || BPF_CORE_READ(event, owner) == TASK_TOMBSTONE)
		return false;
	return (attr_word(event, ATTR_FLAGS_WORD) & records) || attr_word(event, ATTR_PERIOD_WORD);
}

/* Returns false if the table is full. `holder` stands in for an opener that has exited. */
static __noinline bool add_slot(struct perf_event *event, struct task_struct *holder, __u16 flags)
{
	struct task_struct *owner = BPF_CORE_READ(event, owner) ?: holder;
	struct task_struct *leader = BPF_CORE_READ(owner, group_leader);
	__u64 id = BPF_CORE_READ(event, id);
	struct event_slot slot = {};
	int error;

	if (bpf_map_lookup_elem(&events, &id))
		return true;

	slot.flags =
		flags | (attr_word(event, ATTR_FLAGS_WORD) & ATTR_FLAG(build_id) ? EVENT_WANTS_BUILD_ID : 0);
	slot.address = (__u64)event;
	slot.cpu = BPF_CORE_READ(event, cpu);
	if (owner) {
		slot.counts.pid = BPF_CORE_READ(owner, tgid);
		slot.counts.uid = BPF_CORE_READ(owner, real_cred, euid.val);
		slot.recorder_start_ns = BPF_CORE_READ(leader, start_time);
		slot.counts.recorder = recorder_key(slot.recorder_start_ns, slot.counts.pid);
		slot.cgroup_id = remember_cgroup(owner);
		BPF_CORE_READ_STR_INTO(&slot.comm, leader, comm);
	}

	error = add_entry(&events, &id, &slot);
	if (error)
		return error == -EEXIST;
	/* An event that is already running may have counted in its slot by now. */
	if (!(flags & EVENT_PARTIAL) && attr_word(event, ATTR_FLAGS_WORD) & ATTR_REPORTS_CODE)
		claim_cell(id, &slot.counts);
	announce_event(id);
	return true;
}

static __always_inline __u64 read_kernel_faults(struct perf_event *event)
{
	return bpf_core_field_exists(event->build_id_faults) ? BPF_CORE_READ(event, build_id_faults.counter)
	                                                     : 0;
}

static __always_inline bool close_slot(struct perf_event *event)
{
	__u64 id = BPF_CORE_READ(event, id), lost = BPF_CORE_READ(event, lost_samples.counter);
	struct event_slot *slot = bpf_map_lookup_elem(&events, &id);

	if (!slot)
		return false;
	if (slot->closed)
		return true;

	release_cell(id, &slot->counts);
	slot->kernel_faults = read_kernel_faults(event);
	lost -= __sync_lock_test_and_set(&slot->lost, lost);
	ADD_TO_TOTAL(lost, lost);
	slot->closed = 1;
	announce_event(id);
	return true;
}

/* Returns false if the table is full. If the vault's ring is, the event's next record tells the vault. */
static __always_inline bool open_slot(struct perf_event *event)
{
	__u64 id = event->id;
	struct event_slot *slot;

	if (!add_slot(event, NULL, 0))
		return false;
	if (vault.secret == 0 || !(attr_word(event, ATTR_FLAGS_WORD) & ATTR_REPORTS_CODE))
		return true;
	slot = bpf_map_lookup_elem(&events, &id);
	if (slot && slot->vault_secret != vault.secret && slot->recorder_start_ns != 0)
		tell_vault_of_event(event, slot, slot->flags & EVENT_PARTIAL);
	return true;
}

SEC("fentry/perf_install_in_context")
int BPF_PROG(on_open, void *context, struct perf_event *event)
{
	if (is_tracked(event) && !open_slot(event))
		ADD_TO_TOTAL(dropped_events, 1);
	return 0;
}

/* The kernel skips a program while a preempted run of it is pending on that CPU. A spare then steps in. */
SEC("fentry/perf_install_in_context")
int BPF_PROG(on_open_spare, void *context, struct perf_event *event)
{
	if (is_tracked(event))
		open_slot(event);
	return 0;
}

/* By now the event's children are gone too, so its counts are final. */
SEC("fentry/_free_event")
int BPF_PROG(on_close, struct perf_event *event)
{
	if (!event->parent && is_tracked(event) && !close_slot(event))
		ADD_TO_TOTAL(lost, event->lost_samples.counter);
	return 0;
}

SEC("fentry/free_event_rcu")
int on_close_spare(void *context)
{
	struct perf_event *event;
	void *head = NULL;

	/* Read this way, the argument is a plain number that the verifier lets us subtract from. */
	bpf_probe_read_kernel(&head, sizeof(head), context);
	event = head - bpf_core_field_offset(struct perf_event, callback_head);
	if (!BPF_CORE_READ(event, parent))
		close_slot(event);
	return 0;
}

static long refresh_slot(void *map, const __u64 *id, struct event_slot *slot, void *unused)
{
	struct perf_event *event = (void *)slot->address; /* NOLINT(performance-no-int-to-ptr) */
	__u64 lost, kernel_faults;

	if (slot->closed)
		return 0;
	copy_cell(*id, &slot->counts);

	lost = BPF_CORE_READ(event, lost_samples.counter);
	kernel_faults = read_kernel_faults(event);
	if ((lost == slot->lost && kernel_faults == slot->kernel_faults) || BPF_CORE_READ(event, id) != *id)
		return 0;
	lost = raise_count(&slot->lost, lost);
	ADD_TO_TOTAL(lost, lost);
	raise_count(&slot->kernel_faults, kernel_faults);
	return 0;
}

/* Run for each query, so that lost counts are current without a hook on the sample path. */
SEC("syscall")
int refresh(void *unused)
{
	bpf_for_each_map_elem(&events, refresh_slot, NULL, 0);
	return 0;
}

/* Going by name spares us the address of perf_fops, which takes /proc/kallsyms. */
static __always_inline bool is_perf_file(struct file *file)
{
	static const char expected[] = "[perf_event]";
	char name[sizeof(expected) + 1] = {};

	if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) != ANON_INODE_FS_MAGIC)
		return false;
	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	for (unsigned int i = 0; i < sizeof(expected); i++)
		if (name[i] != expected[i])
			return false;
	return true;
}

/* Run once, for the events that are older than the hooks. */
SEC("iter/task_file")
int discover(struct bpf_iter__task_file *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;
	struct perf_event *event;

	if (!task || !file || !is_perf_file(file))
		return 0;
	event = BPF_CORE_READ(file, private_data);
	if (is_tracked(event) && !add_slot(event, task, EVENT_PARTIAL))
		ADD_TO_TOTAL(dropped_events, 1);
	return 0;
}
