/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the vault of the binaries that recorders see, once for each recorder and version.
 *
 * A *mark* is a hash of those two. It depends on the daemon's secret, so nobody can build a file whose mark
 * hides another's, and a new daemon is told of everything again. A process that makes code at run time has a
 * mark too.
 */
#pragma once

#include "bpf/hash.bpf.h"
#include "bpf/process.bpf.h"
#include "bpf/versions.bpf.h"

#define MARK_BITS 16
#define BURST_SLOTS 256

/* Its own section makes it a map of its own, which the daemon writes. */
struct vault_control vault SEC(".data.vault");

/* A mark that is pushed out costs only a second note. */
static __u64 marks[1 << MARK_BITS];

/* What each payer has put into the ring since it was last found with room to spare. */
static __u32 burst_bytes[BURST_SLOTS];

static __always_inline __u64 *place_of(__u64 mark)
{
	return &marks[mark >> (64 - MARK_BITS)];
}

/* With an ID, the record itself says enough, and the hook need not go to the inode. */
static __always_inline __u64 mark_by_id(__u64 recorder, __u64 id_start, struct perf_mmap_event *mmap,
                                        const void *address, bool direct_loads)
{
	/* The minor number follows the major one. */
	__u64 device = read_word(address + bpf_core_field_offset(struct perf_mmap_event, maj), direct_loads);
	__u64 secret = vault.secret, hash = mix(recorder, device, secret);

	hash = mix(hash, READ(mmap, ino), secret);
	hash = mix(hash, READ(mmap, ino_generation), secret);
	return mix(hash, id_start, secret);
}

/* Of the inode numbers and of the generations one is enough: if only the other differs, so does the ctime. */
static __always_inline __u64 mark_by_version(__u64 recorder, const struct sighting_key *key)
{
	const struct file_version *version = &key->version;
	const __u64 words[] = {
		version->id.inode,           version->id.device, version->backing.device,
		version->backing.generation, version->ctime_ns,  version->disk_sequence,
	};
	__u64 secret = vault.secret;

	return mix_words(mix(recorder, key->path_hash, secret), words, sizeof(words), secret);
}

/* Returns false if the ring is full. `late` says that the event may have had records already. */
static __noinline bool tell_vault_of_event(struct perf_event *event, struct event_slot *slot, bool late)
{
	struct pid_namespace *pids = BPF_CORE_READ(event, ns);
	struct vault_event_note *note;
	__u32 target_pid;

	if (attr_word(event, ATTR_CONFIG2_WORD) == SIDEBAND_EVENT_MARK)
		return true;
	note = bpf_ringbuf_reserve(&vault_notes, sizeof(*note), 0);
	if (!note)
		return false;
	target_pid = BPF_CORE_READ(event, hw.target, tgid);
	note->kind = VAULT_NOTE_EVENT;
	note->id = BPF_CORE_READ(event, id);
	note->recorder = slot->counts.recorder;
	note->recorder_start_ns = slot->recorder_start_ns;
	note->recorder_pid = slot->counts.pid;
	note->uid = slot->counts.uid;
	note->target_pid = target_pid;
	note->pid_namespace = BPF_CORE_READ(pids, level) == 0 ? 0 : BPF_CORE_READ(pids, ns.inum);
	note->waits_for_exec =
		target_pid != 0 && attr_word(event, ATTR_FLAGS_WORD) & ATTR_FLAG(enable_on_exec);
	note->retold = slot->vault_secret != 0;
	note->late = late && slot->vault_secret == 0;
	note->recorder_ended = false;
	bpf_ringbuf_submit(note, 0);
	slot->vault_secret = vault.secret;
	return true;
}

/* The last quarter of the ring is for those who have put little into it. */
static __always_inline bool ring_has_room_for(__u32 user, __u64 size)
{
	__u32 *burst = &burst_bytes[user % BURST_SLOTS];
	__u64 quarter = bpf_ringbuf_query(&vault_notes, BPF_RB_RING_SIZE) / 4;

	if (bpf_ringbuf_query(&vault_notes, BPF_RB_AVAIL_DATA) < 3 * quarter)
		*burst = 0;
	else if (*burst > quarter / 4)
		return false;
	*burst += size;
	return true;
}

/* The daemon need not distrust what it knows of the other payers' files, if it is told whose were missed. */
static __always_inline void count_missed_binary(__u32 payer)
{
	__u64 known = vault.missed_of_one, first = (__u64)payer << 32;

	if ((known != 0 && known >> 32 != payer) ||
	    __sync_val_compare_and_swap(&vault.missed_of_one, known, (known ?: first) + 1) != known)
		__sync_fetch_and_add(&vault.missed, 1);
}

/* Returns false if the next record of the file or the process should try again. */
static __always_inline bool tell_vault(struct perf_event *event, struct perf_mmap_event *mmap,
                                       enum vault_note_kind kind)
{
	struct inode *inode = regular_inode(BPF_CORE_READ(mmap, vma, vm_file), false);
	struct vault_binary_note *note = only_value(&note_scratch);
	__u64 id = BPF_CORE_READ(event, id), size;
	struct sighting_note *sighting;
	struct event_slot *slot;

	if (attr_word(event, ATTR_CONFIG2_WORD) == SIDEBAND_EVENT_MARK ||
	    (kind == VAULT_NOTE_BINARY && (!inode || BPF_CORE_READ(inode, i_flags) & S_PRIVATE)))
		return true;
	slot = bpf_map_lookup_elem(&events, &id);
	/* Nobody could ask for the binaries of an event whose opener is not known. */
	if (slot && slot->recorder_start_ns == 0)
		return true;
	if (!slot || !note ||
	    (slot->vault_secret != vault.secret && !tell_vault_of_event(event, slot, true))) {
		__sync_fetch_and_add(&vault.missed, 1);
		return false;
	}

	note->kind = kind;
	note->id_size = BPF_CORE_READ(mmap, build_id_size);
	BPF_CORE_READ_INTO(&note->id, mmap, build_id);
	note->owner = BPF_CORE_READ(inode, i_uid.val);
	describe_process(current_leader(), &note->process);
	sighting = &note->sighting;
	sighting->key = (struct sighting_key){.recorder = slot->counts.recorder, .uid = slot->counts.uid};
	read_version(mmap, inode, &sighting->key.version, false);
	sighting->time_ns = bpf_ktime_get_ns();
	sighting->event_id = id;
	sighting->recorder_pid = slot->counts.pid;
	sighting->fault = false;
	size = describe_mapping(mmap, sighting);
	/* The record has it only if the event's ring took it. */
	sighting->record_pid = pid_in_namespace(current_leader(), BPF_CORE_READ(event, ns));

	if (size > 0 && ring_has_room_for(vault_note_payer(note) ?: note->process.uid, size) &&
	    bpf_ringbuf_output(&vault_notes, note,
	                       __builtin_offsetof(struct vault_binary_note, sighting) + size, 0) == 0)
		return true;
	count_missed_binary(kind == VAULT_NOTE_JIT ? sighting->key.uid ?: note->process.uid
	                                           : vault_note_payer(note));
	return false;
}

static __noinline void take_new_mark(struct perf_event *event, struct perf_mmap_event *mmap, __u64 mark,
                                     enum vault_note_kind kind)
{
	if (vault.secret != 0 && tell_vault(BPF_CORE_READ(event, parent) ?: event, mmap, kind))
		*place_of(mark) = mark;
}

/* A vault that is off has the secret 0, which makes every mark 0, like every place. */
static __always_inline bool vault_knows(__u64 mark)
{
	return *place_of(mark) == mark;
}

static __always_inline void offer_to_vault(struct perf_event *event, struct perf_mmap_event *mmap, __u64 mark)
{
	if (!vault_knows(mark))
		take_new_mark(event, mmap, mark, VAULT_NOTE_BINARY);
}

/* The current process has mapped code that no file holds. */
static __always_inline void offer_jit_to_vault(struct perf_event *event, struct perf_mmap_event *mmap,
                                               __u64 recorder)
{
	struct task_struct *leader = current_leader();
	__u64 secret = vault.secret;
	__u64 mark = mix(mix(recorder, bpf_get_current_pid_tgid() >> 32, secret),
	                 BPF_CORE_READ(leader, start_time), secret);

	if (!vault_knows(mark))
		take_new_mark(event, mmap, mark, VAULT_NOTE_JIT);
}
