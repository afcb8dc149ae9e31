/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/binary.h"

#include "lib/fileid/file-json.h"
#include "lib/member.h"

static const char *const kind_names[VAULT_KIND_COUNT] = {
	[VAULT_KIND_BINARY] = "binary",
	[VAULT_KIND_DEBUG] = "debug",
	[VAULT_KIND_JIT_MAP] = "jit_map",
	[VAULT_KIND_JITDUMP] = "jitdump",
};

const char *vault_kind_name(enum vault_kind kind)
{
	return kind_names[kind];
}

int vault_kind_parse(const char *name, enum vault_kind *ret)
{
	for (*ret = 0; *ret < VAULT_KIND_COUNT; ++*ret)
		if (streq(name, kind_names[*ret]))
			return 0;
	return -EINVAL;
}

static void set_proof(json_object *object, const char *key, enum proof proof)
{
	if (proof == PROOF_ABSENT)
		json_set(object, key, NULL);
	else
		json_set_bool(object, key, proof == PROOF_GIVEN);
}

static enum proof get_proof(json_object *object, const char *key)
{
	bool proven;

	if (json_get_bool(object, key, &proven) < 0)
		return PROOF_ABSENT;
	return proven ? PROOF_GIVEN : PROOF_LACKING;
}

json_object *vault_binary_to_json(const struct vault_binary *binary)
{
	char id[BUILD_ID_HEX_SIZE], hash[CONTENT_HASH_HEX_SIZE];
	json_object *object = json_new_object();

	json_set_string(object, "kind", vault_kind_name(binary->kind));
	json_set_text(object, "path", binary->path);
	json_set_file(object, &binary->file, binary->ctime_ns);
	json_set_u64(object, "size", binary->size);
	json_set_string(object, "build_id", build_id_format(&binary->id, id));
	json_set_u64(object, "uid", binary->uid);
	json_set_u64_or_null(object, "owner", binary->owner != VAULT_OWNER_UNKNOWN, binary->owner);
	json_set_bool(object, "public", binary->public);
	json_set_bool(object, "sole", binary->sole);
	json_set_u64(object, "last_seen", binary->last_seen);
	json_set_string(object, "hash",
	                binary->reason == REASON_NONE ? content_hash_format(&binary->hash, hash) : NULL);
	json_set_string(object, "reason", reason_name(binary->reason));
	json_set_bool(object, "complete", binary->complete);
	set_proof(object, "proven_mapped", binary->mapped);
	set_proof(object, "proven_running", binary->running);
	json_set_u64_or_null(object, "pid", binary->pid != 0, binary->pid);
	json_set_u64_or_null(object, "address", binary->address != 0, binary->address);
	json_set_bool(object, "proven_first", binary->proven_first);
	json_set_u64_or_null(object, "first_ns", binary->first_ns != 0, binary->first_ns);
	json_set_u64_or_null(object, "process_start_ns", vault_kind_is_jit(binary->kind),
	                     binary->process_start_ns);
	return object;
}

static bool get_users(json_object *object, struct vault_binary *binary)
{
	uint64_t uid, owner = VAULT_OWNER_UNKNOWN;

	if (json_get_u64(object, "uid", &uid) < 0 || json_get_u64(object, "owner", &owner) == -EINVAL ||
	    json_get_bool(object, "public", &binary->public) < 0 || MAX(uid, owner) > UINT32_MAX)
		return false;
	binary->uid = (uint32_t)uid;
	binary->owner = (uint32_t)owner;
	return true;
}

static bool get_content(json_object *object, struct vault_binary *binary)
{
	const char *text;

	if (json_get_string(object, "build_id", &text) >= 0 && build_id_parse(text, &binary->id) < 0)
		return false;
	if (json_get_string(object, "hash", &text) >= 0)
		return content_hash_parse(text, &binary->hash) >= 0;
	if (json_get_string(object, "reason", &text) < 0)
		return false;
	binary->reason = reason_from_name(text);
	return true;
}

int vault_binary_from_json(json_object *object, struct vault_binary *ret)
{
	struct vault_binary binary = {};
	const char *path;

	if (vault_kind_parse(member_string(object, "kind") ?: "", &binary.kind) < 0 ||
	    json_get_string(object, "path", &path) < 0 ||
	    !json_get_file(object, &binary.file, &binary.ctime_ns) ||
	    json_get_u64(object, "size", &binary.size) < 0 || !get_users(object, &binary) ||
	    !get_content(object, &binary) || json_get_u64(object, "last_seen", &binary.last_seen) < 0)
		return -EBADMSG;
	binary.complete = member_bool(object, "complete");
	binary.mapped = get_proof(object, "proven_mapped");
	binary.running = get_proof(object, "proven_running");
	binary.sole = member_bool(object, "sole");
	binary.pid = (uint32_t)member_u64(object, "pid");
	binary.address = member_u64(object, "address");
	binary.proven_first = member_bool(object, "proven_first");
	binary.first_ns = member_u64(object, "first_ns");
	binary.process_start_ns = member_u64(object, "process_start_ns");
	binary.path = text_unescape(path);
	if (!binary.path)
		return -ENOMEM;
	*ret = binary;
	return 0;
}
