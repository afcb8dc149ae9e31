/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/versions.h"

bool vault_paths_agree(const char *a, const char *b)
{
	size_t common = MIN(strlen(a), strlen(b));
	const char *rest = a[common] ? a + common : b + common;

	return memcmp(a, b, common) == 0 && (!*rest || streq(rest, " (deleted)"));
}

bool vault_same_program(const struct vault_binary *a, const struct vault_binary *b)
{
	if (a->id.size > 0 || b->id.size > 0)
		return build_id_compare(&a->id, &b->id) == 0;
	if (a->reason == REASON_NONE && b->reason == REASON_NONE)
		return memcmp(&a->hash, &b->hash, sizeof(a->hash)) == 0;
	return a->ctime_ns == b->ctime_ns;
}

static bool was_seen_by(const struct vault_binary *binary, uint64_t time_ns)
{
	return binary->first_ns != 0 && binary->first_ns <= time_ns;
}

/*
 * A version that the hook first reported after the records is not theirs. Where an inode is one file at a
 * time, neither is one that another program had replaced before them.
 */
size_t vault_narrow_versions(const struct vault_binary **binaries, size_t count,
                             const struct vault_record *record)
{
	const struct vault_binary *present = NULL;
	uint64_t replaced_ns = 0;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (binaries[i]->sole && was_seen_by(binaries[i], record->from_ns) &&
		    (!present || binaries[i]->first_ns > present->first_ns))
			present = binaries[i];
	for (size_t i = 0; present && i < count; i++)
		if (binaries[i]->sole && was_seen_by(binaries[i], present->first_ns - 1) &&
		    binaries[i]->ctime_ns != present->ctime_ns && !vault_same_program(binaries[i], present))
			replaced_ns = MAX(replaced_ns, binaries[i]->first_ns);

	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *binary = binaries[i];
		bool came_later = record->until_ns != 0 && binary->first_ns > record->until_ns &&
		                  binary->mapped != PROOF_ABSENT && binary->running == PROOF_ABSENT;

		if (!came_later && !(binary->sole && was_seen_by(binary, replaced_ns)))
			binaries[kept++] = binary;
	}
	return kept;
}

/* Whether the version was first seen in this mapping. A process may load a new one at the same address. */
static bool is_first_mapping(const struct vault_binary *const *binaries, size_t count,
                             const struct vault_binary *binary, const struct vault_record *record)
{
	if (binary->pid != record->pid || binary->address != record->address)
		return false;
	for (size_t i = 0; i < count; i++)
		if (binaries[i] != binary && binaries[i]->mapped != PROOF_ABSENT &&
		    binaries[i]->pid == binary->pid)
			return false;
	return true;
}

/* Of rows for one program, one with a copy is of more use. */
static const struct vault_binary *better_of(const struct vault_binary *best, const struct vault_binary *other)
{
	return best && best->reason == REASON_NONE ? best : other;
}

static bool holds_for_all(const struct vault_binary *binary, enum proof proof,
                          const struct vault_record *record)
{
	return proof == PROOF_GIVEN || (record->for_copy && proof == PROOF_LACKING && binary->complete);
}

static bool holds_for_first(const struct vault_binary *binary, const struct vault_record *record)
{
	return binary->proven_first || record->for_copy;
}

static bool fits_kernel_record(const struct vault_binary *binary, const struct vault_record *record)
{
	return binary->mapped != PROOF_ABSENT && binary->file.generation == record->file.generation;
}

/* The record hook has reported every version that the kernel wrote a record of. */
static enum reason choose_mapped(const struct vault_binary *const *binaries, size_t count,
                                 const struct vault_record *record, const struct vault_binary **ret)
{
	for (size_t i = 0; record->is_single && record->from_ns != 0 && i < count; i++)
		if (fits_kernel_record(binaries[i], record) && holds_for_first(binaries[i], record) &&
		    binaries[i]->first_ns >= record->from_ns &&
		    is_first_mapping(binaries, count, binaries[i], record)) {
			*ret = binaries[i];
			return REASON_NONE;
		}

	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *binary = binaries[i];

		if (!fits_kernel_record(binary, record))
			continue;
		if (!holds_for_all(binary, binary->mapped, record))
			return REASON_NOT_RECORDED;
		if (*ret && !vault_same_program(binary, *ret))
			return REASON_VERSION_AMBIGUOUS;
		*ret = better_of(*ret, binary);
	}
	return *ret ? REASON_NONE : REASON_NOT_RECORDED;
}

/*
 * perf synthesizes records at its start, and again for each part of a rotated recording. So a sweep has seen
 * the file, or the hook has before the part began. If the inode has had another content too, the answer holds
 * only for the very process that was seen. If another may be missing, it takes both: that process, and one
 * content.
 */
static enum reason choose_running(const struct vault_binary *const *binaries, size_t count,
                                  const struct vault_record *record, const struct vault_binary **ret)
{
	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *binary = binaries[i];
		const enum proof mapped =
			was_seen_by(binary, record->from_ns) ? binary->mapped : PROOF_ABSENT;
		const enum proof proof = MAX(binary->running, mapped);
		bool is_first;

		if (proof == PROOF_ABSENT || !vault_paths_agree(binary->path, record->path))
			continue;
		is_first = is_first_mapping(binaries, count, binary, record);
		if (is_first && holds_for_all(binary, proof, record)) {
			*ret = binary;
			return REASON_NONE;
		}
		if (holds_for_all(binary, proof, record) || (is_first && holds_for_first(binary, record)))
			*ret = better_of(*ret, binary);
	}
	if (!*ret)
		return REASON_NOT_RECORDED;
	for (size_t i = 0; i < count; i++)
		if (!vault_same_program(binaries[i], *ret))
			return REASON_VERSION_AMBIGUOUS;
	return REASON_NONE;
}

enum reason vault_choose_version(const struct vault_binary *const *binaries, size_t count,
                                 const struct vault_record *record, const struct vault_binary **ret)
{
	*ret = NULL;
	return (record->synthesized ? choose_running : choose_mapped)(binaries, count, record, ret);
}

void vault_versions_init(struct vault_versions *versions, const struct vault_binary *const *binaries,
                         size_t count, const struct file_id *file)
{
	*versions = (struct vault_versions){};
	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *binary = binaries[i];
		size_t place = versions->count;

		if (binary->mapped == PROOF_ABSENT || binary->file.generation != file->generation)
			continue;
		if (binary->mapped == PROOF_LACKING || versions->count == VAULT_MAX_VERSIONS) {
			versions->count = 0;
			return;
		}
		for (; place > 0 && versions->items[place - 1].binary->ctime_ns > binary->ctime_ns; place--)
			versions->items[place] = versions->items[place - 1];
		versions->items[place].binary = binary;
		versions->count++;
	}
}

void vault_versions_add_record(struct vault_versions *versions, uint32_t pid, uint64_t address, uint64_t time)
{
	for (size_t i = 0; i < versions->count; i++) {
		const struct vault_binary *binary = versions->items[i].binary;

		if (binary->pid != pid || binary->address != address)
			continue;
		if (versions->items[i].time != 0 || time == 0)
			break;
		versions->items[i].time = time;
		return;
	}
	versions->count = 0;
}

bool vault_versions_are_certain(const struct vault_versions *versions)
{
	for (size_t i = 0; i < versions->count; i++)
		if (versions->items[i].time <= (i > 0 ? versions->items[i - 1].time : 0))
			return false;
	return versions->count > 0;
}
