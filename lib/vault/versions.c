/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/versions.h"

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
