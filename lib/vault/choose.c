/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/choose.h"

enum trust {
	TRUST_STRANGER,
	TRUST_RECORDER,
	TRUST_ROOT, /* root's, but perhaps a container's root */
	TRUST_PUBLIC,
};

static enum trust trust_in(const struct vault_binary *binary)
{
	if (binary->public)
		return TRUST_PUBLIC;
	if (binary->owner == 0)
		return TRUST_ROOT;
	return binary->owner == binary->uid ? TRUST_RECORDER : TRUST_STRANGER;
}

static bool same_content(const struct vault_binary *a, const struct vault_binary *b)
{
	return memcmp(&a->hash, &b->hash, sizeof(a->hash)) == 0;
}

static enum twin_verdict compare(const struct twin_judge *judge, const struct vault_binary *a,
                                 const struct vault_binary *b)
{
	return same_content(a, b) ? TWINS_FIRST_WILL_DO : judge->compare(judge->userdata, &a->hash, &b->hash);
}

enum reason vault_choose_by_id(const struct vault_binary *const *binaries, size_t count,
                               const struct twin_judge *judge, const struct vault_binary **ret)
{
	const struct vault_binary *best = NULL;

	for (size_t i = 0; i < count; i++)
		if (binaries[i]->reason == REASON_NONE && (!best || trust_in(binaries[i]) > trust_in(best)))
			best = binaries[i];
	if (!best)
		return count > 0 ? binaries[0]->reason : REASON_NOT_RECORDED;

	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *other = binaries[i];
		enum twin_verdict verdict = TWINS_FIRST_WILL_DO;

		if (other->reason == REASON_NONE && trust_in(other) == trust_in(best))
			verdict = compare(judge, best, other);
		/* The true file may be the lost one, and then a stranger's must not stand in for it. */
		if (other->reason != REASON_NONE && trust_in(best) == TRUST_STRANGER &&
		    other->owner != best->owner)
			verdict = TWINS_NOT;

		if (verdict == TWINS_NOT)
			return REASON_ID_CONTESTED;
		if (verdict == TWINS_SECOND_IS_RICHER)
			best = other;
	}
	*ret = best;
	return REASON_NONE;
}

const struct vault_binary *vault_choose_richest(const struct vault_binary *const *binaries, size_t count,
                                                const struct twin_judge *judge,
                                                const struct vault_binary *chosen)
{
	const struct vault_binary *richest = chosen;

	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *other = binaries[i];
		enum twin_verdict verdict;

		if (other->reason != REASON_NONE || trust_in(other) == TRUST_STRANGER ||
		    compare(judge, chosen, other) != TWINS_SECOND_IS_RICHER)
			continue;
		/* Two twins of a stripped file may contradict each other. */
		verdict = richest == chosen ? TWINS_SECOND_IS_RICHER : compare(judge, richest, other);
		if (verdict == TWINS_NOT)
			return chosen;
		if (verdict == TWINS_SECOND_IS_RICHER)
			richest = other;
	}
	return richest;
}

bool vault_debug_file_is_trusted(const struct vault_binary *debug, const struct vault_binary *binary)
{
	return trust_in(debug) != TRUST_STRANGER || (binary && binary->owner == debug->owner);
}

/* A pid is one process's at a time, so of those that began in time the last is meant. */
enum reason vault_choose_by_process(const struct vault_binary *const *binaries, size_t count,
                                    const struct vault_process *process, const struct vault_binary **ret)
{
	const struct vault_binary *best = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct vault_binary *file = binaries[i];

		if (file->process_start_ns < process->began_after_ns ||
		    file->process_start_ns > (process->began_before_ns ?: UINT64_MAX))
			continue;
		if (best && best->process_start_ns != file->process_start_ns && process->began_before_ns == 0)
			return REASON_VERSION_AMBIGUOUS;
		if (!best || file->process_start_ns > best->process_start_ns ||
		    (file->process_start_ns == best->process_start_ns && best->reason != REASON_NONE))
			best = file;
	}
	*ret = best;
	return best ? best->reason : REASON_NOT_RECORDED;
}

enum reason vault_choose_by_file(const struct vault_binary *const *binaries, size_t count,
                                 const struct vault_binary **ret)
{
	if (count == 0)
		return REASON_NOT_RECORDED;
	for (size_t i = 0; i < count; i++) {
		if (binaries[i]->reason != REASON_NONE)
			return binaries[i]->reason;
		if (!same_content(binaries[i], binaries[0]))
			return REASON_SEVERAL_VERSIONS;
	}
	*ret = binaries[0];
	return REASON_NONE;
}
