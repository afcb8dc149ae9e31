/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the vault of the binaries that recorders see. These programs are apart from the counter's, so they
 * cost nothing while the vault is off, and a flood of binaries cannot crowd out the counter's notes.
 */
#include "bpf/kernel.bpf.h"
#include "include/vault-notes.h"

char LICENSE[] SEC("license") = "GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct vm_area_struct___vault {
	unsigned long vm_flags;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task_vma {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct vm_area_struct *vma;
};

#pragma clang attribute pop

#define VM_EXEC 4
#define SEEN_BITS 16

struct event_owner {
	__u64 recorder;
	__u64 uid;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, struct event_owner);
} vault_events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct vault_binary_note);
} vault_scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} vault_notes SEC(".maps");

/* Hashes of a recorder and a version. One that is pushed out costs only a second note. */
static __u64 seen[1 << SEEN_BITS];

/* Counts the records of which the daemon could not be told. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} vault_missed SEC(".maps");

static __always_inline int count_missed(void)
{
	__u64 *count = bpf_map_lookup_elem(&vault_missed, &(__u32){0});

	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}

/* NULL for anonymous memory, for shared memory, whose inode is private, and for devices. */
static __always_inline struct inode *regular_inode(struct vm_area_struct *vma)
{
	struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);

	if (!inode || (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG ||
	    BPF_CORE_READ(inode, i_flags) & S_PRIVATE)
		return NULL;
	return inode;
}

static __noinline void describe(struct task_struct *task, struct vm_area_struct *vma, struct inode *inode,
                                struct running_file *file)
{
	file->version.backing.inode = BPF_CORE_READ(inode, i_ino);
	file->version.backing.device = BPF_CORE_READ(inode, i_sb, s_dev);
	file->version.backing.generation = BPF_CORE_READ(inode, i_generation);
	file->version.ctime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, ctime);
	if (bpf_core_field_exists(struct gendisk, diskseq))
		file->version.disk_sequence = BPF_CORE_READ(inode, i_sb, s_bdev, bd_disk, diskseq);
	file->start = BPF_CORE_READ(vma, vm_start);
	file->end = BPF_CORE_READ(vma, vm_end);
	file->size = BPF_CORE_READ(inode, i_size);
	file->mtime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, mtime);
	file->filesystem_magic = BPF_CORE_READ(inode, i_sb, s_magic);
	file->mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	file->pid = BPF_CORE_READ(task, tgid);
	file->uid = BPF_CORE_READ(task, real_cred, euid.val);
}

/* /proc/PID/maps does not say which inode holds the pages under an overlay, or which version is mapped. */
SEC("iter/task_vma")
int list_running(struct bpf_iter__task_vma *context)
{
	struct task_struct *task = context->task;
	struct vm_area_struct *vma = context->vma;
	struct running_file file = {};
	struct inode *inode;

	if (!task || !vma || !(BPF_CORE_READ((struct vm_area_struct___vault *)vma, vm_flags) & VM_EXEC))
		return 0;
	inode = regular_inode(vma);
	if (!inode)
		return 0;
	describe(task, vma, inode, &file);
	bpf_seq_write(context->meta->seq, &file, sizeof(file));
	return 0;
}

static __always_inline __u64 attr_flags(struct perf_event *event)
{
	return ((__u64 *)&event->attr)[ATTR_FLAGS_WORD];
}

static __always_inline bool reports_code(struct perf_event *event)
{
	return attr_flags(event) & (ATTR_FLAG(mmap) | ATTR_FLAG(mmap2));
}

/* Does nothing for an event of the kernel's own, or one whose opener has exited. */
static __always_inline void announce_event(struct perf_event *event, bool late)
{
	struct task_struct *opener = BPF_CORE_READ(event, owner);
	struct vault_event_note note = {.kind = VAULT_NOTE_EVENT, .id = event->id, .late = late};
	struct event_owner owner;

	note.recorder_start_ns = BPF_CORE_READ(opener, group_leader, start_time);
	if (note.recorder_start_ns == 0)
		return;
	owner.recorder = note.recorder =
		vault_recorder_key(note.recorder_start_ns, BPF_CORE_READ(opener, tgid));
	owner.uid = note.uid = BPF_CORE_READ(opener, real_cred, euid.val);
	note.target_pid = BPF_CORE_READ(event, hw.target, tgid);
	note.waits_for_exec = note.target_pid != 0 && attr_flags(event) & ATTR_FLAG(enable_on_exec);
	if (bpf_ringbuf_output(&vault_notes, &note, sizeof(note), 0) == 0)
		bpf_map_update_elem(&vault_events, &note.id, &owner, BPF_ANY);
}

/* An event that this misses, or that is older than the daemon, is announced by its next record. */
SEC("fentry/perf_install_in_context")
int BPF_PROG(vault_on_open, void *context, struct perf_event *event)
{
	if (!event->parent && reports_code(event))
		announce_event(event, false);
	return 0;
}

static __noinline bool announce_binary(struct perf_mmap_event *mmap, struct inode *inode, __u64 event_id,
                                       const struct event_owner *owner)
{
	struct task_struct *task = (void *)bpf_get_current_task(); /* NOLINT(performance-no-int-to-ptr) */
	struct vault_binary_note *note = bpf_map_lookup_elem(&vault_scratch, &(__u32){0});
	struct running_file file = {};
	struct sighting_note *sighting;
	long length;

	if (!note)
		return false;
	describe(task, BPF_CORE_READ(mmap, vma), inode, &file);
	file.version.id.inode = BPF_CORE_READ(mmap, ino);
	file.version.id.device = BPF_CORE_READ(mmap, maj) << DEVICE_MINOR_BITS | BPF_CORE_READ(mmap, min);
	file.version.id.generation = BPF_CORE_READ(mmap, ino_generation);

	note->kind = VAULT_NOTE_BINARY;
	note->id_size = BPF_CORE_READ(mmap, build_id_size);
	BPF_CORE_READ_INTO(&note->id, mmap, build_id);
	sighting = &note->sighting;
	sighting->key.version = file.version;
	sighting->key.recorder = owner->recorder;
	sighting->key.uid = owner->uid;
	sighting->time_ns = bpf_ktime_get_ns();
	sighting->event_id = event_id;
	sighting->start = file.start;
	sighting->end = file.end;
	sighting->size = file.size;
	sighting->mtime_ns = file.mtime_ns;
	sighting->filesystem_magic = file.filesystem_magic;
	sighting->mount_namespace = file.mount_namespace;
	sighting->pid = file.pid;

	length = bpf_probe_read_kernel_str(sighting->path, PATH_SIZE, BPF_CORE_READ(mmap, file_name));
	if (length <= 0 || length > PATH_SIZE)
		return false;
	length += __builtin_offsetof(struct vault_binary_note, sighting.path);
	return bpf_ringbuf_output(&vault_notes, note, length, 0) == 0;
}

/* Returns false if the next record of the file should try again. */
static __always_inline bool announce(struct perf_event *event, struct perf_mmap_event *mmap)
{
	struct inode *inode = regular_inode(BPF_CORE_READ(mmap, vma));
	struct event_owner *owner;
	__u64 id = event->id;

	if (!inode)
		return true;
	owner = bpf_map_lookup_elem(&vault_events, &id);
	if (!owner) {
		announce_event(event, true);
		owner = bpf_map_lookup_elem(&vault_events, &id);
	}
	return owner && announce_binary(mmap, inode, id, owner);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	return (hash + value) * 0x9e3779b97f4a7c15;
}

/* Runs with preemption off, so no other program on this CPU uses the scratch note meanwhile. */
static __always_inline int take_record(struct perf_event *event, void *data, bool direct_loads)
{
	struct perf_mmap_event *mmap;
	struct vm_area_struct *vma;
	struct task_struct *opener;
	struct inode *inode;
	struct file *file;
	__u64 hash, place, *slot;

	if (!reports_code(event))
		return 0;
	mmap = CAST(struct perf_mmap_event, data);
	if (!(READ(mmap, prot) & PROT_EXEC))
		return 0;
	vma = READ(mmap, vma);
	file = READ(vma, vm_file);
	if (!file)
		return 0;
	inode = READ(file, f_inode);
	event = event->parent ?: event;
	opener = event->owner;

	/*
	 * The opener's start stands for the recorder without a lookup. The record's device tells apart the
	 * overlays that share one inode.
	 */
	hash = event->id;
	barrier_var(hash); /* so that the two loads stay apart, as the verifier needs them */
	hash = mix(opener ? opener->start_time : hash, (__u64)READ(mmap, min) << 44);
	hash = mix(mix(hash, READ(mmap, ino)), INODE_TIME_NS(READ, inode, ctime));
	/* The verifier lets no pointer be multiplied, but it does let the difference of two. */
	place = (__u64)inode - (__u64)READ(inode, i_sb);
	barrier_var(place);
	hash = mix(hash, place);
	slot = &seen[hash >> (64 - SEEN_BITS)];
	if (*slot == hash)
		return 0;
	if (!announce(event, data))
		return count_missed();
	*slot = hash;
	return 0;
}

/* The loader takes one of these two. */
SEC("fexit/perf_event_mmap_output")
int BPF_PROG(vault_on_record, struct perf_event *event, void *data)
{
	return take_record(event, data, true);
}

SEC("fexit/perf_event_mmap_output")
int BPF_PROG(vault_on_record_probed, struct perf_event *event, void *data)
{
	return take_record(event, data, false);
}
