/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the vault of the binaries that recorders see, once for each recorder and version.
 *
 * A *mark* is a hash of those two. It depends on the daemon's secret, so nobody can build a file whose mark
 * hides another's, and a new daemon is told of everything again.
 */
#pragma once

#include "bpf/hash.bpf.h"
#include "bpf/versions.bpf.h"

#define MARK_BITS 16

/* Its own section makes it a map of its own, which the daemon writes. */
struct vault_control vault SEC(".data.vault");

/* A mark that is pushed out costs only a second note. */
static __u64 marks[1 << MARK_BITS];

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
	struct vault_event_note note = {
		.kind = VAULT_NOTE_EVENT,
		.id = BPF_CORE_READ(event, id),
		.recorder = slot->counts.recorder,
		.recorder_start_ns = slot->recorder_start_ns,
		.uid = slot->counts.uid,
		.target_pid = BPF_CORE_READ(event, hw.target, tgid),
		.late = late,
	};

	note.waits_for_exec =
		note.target_pid != 0 && attr_word(event, ATTR_FLAGS_WORD) & ATTR_FLAG(enable_on_exec);
	if (bpf_ringbuf_output(&vault_notes, &note, sizeof(note), 0) != 0)
		return false;
	slot->vault_secret = vault.secret;
	return true;
}

/* Returns false if the next record of the file should try again. */
static __always_inline bool tell_vault_of_binary(struct perf_event *event, struct perf_mmap_event *mmap)
{
	struct inode *inode = regular_inode(BPF_CORE_READ(mmap, vma, vm_file), false);
	struct vault_binary_note *note = only_value(&note_scratch);
	__u64 id = BPF_CORE_READ(event, id), size;
	struct sighting_note *sighting;
	struct event_slot *slot;

	if (!inode || BPF_CORE_READ(inode, i_flags) & S_PRIVATE)
		return true;
	slot = bpf_map_lookup_elem(&events, &id);
	if (!slot || !note)
		return false;
	/* Nobody could ask for the binaries of an event whose opener is not known. */
	if (slot->recorder_start_ns == 0)
		return true;
	if (slot->vault_secret != vault.secret && !tell_vault_of_event(event, slot, true))
		return false;

	note->kind = VAULT_NOTE_BINARY;
	note->id_size = BPF_CORE_READ(mmap, build_id_size);
	BPF_CORE_READ_INTO(&note->id, mmap, build_id);
	sighting = &note->sighting;
	sighting->key = (struct sighting_key){.recorder = slot->counts.recorder, .uid = slot->counts.uid};
	read_version(mmap, inode, &sighting->key.version, false);
	sighting->time_ns = bpf_ktime_get_ns();
	sighting->event_id = id;
	sighting->recorder_pid = slot->counts.pid;
	sighting->fault = false;
	size = describe_mapping(mmap, sighting);
	return size > 0 &&
	       bpf_ringbuf_output(&vault_notes, note,
	                          __builtin_offsetof(struct vault_binary_note, sighting) + size, 0) == 0;
}

static __noinline void take_new_mark(struct perf_event *event, struct perf_mmap_event *mmap, __u64 mark)
{
	if (vault.secret == 0)
		return;
	if (tell_vault_of_binary(BPF_CORE_READ(event, parent) ?: event, mmap))
		*place_of(mark) = mark;
	else
		__sync_fetch_and_add(&vault.missed, 1);
}

/* A vault that is off has the secret 0, which makes every mark 0, like every place. */
static __always_inline bool vault_knows(__u64 mark)
{
	return *place_of(mark) == mark;
}

static __always_inline void offer_to_vault(struct perf_event *event, struct perf_mmap_event *mmap, __u64 mark)
{
	if (!vault_knows(mark))
		take_new_mark(event, mmap, mark);
}
