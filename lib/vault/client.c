/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/client.h"

#include <assert.h>
#include <inttypes.h>

#include "lib/array.h"
#include "lib/content-id.h"
#include "lib/log.h"
#include "lib/member.h"
#include "lib/varlink/query.h"

/* Each call of Wait takes up to 10 seconds. */
#define MAX_WAITS 12

struct vault_client {
	char *socket_path;
	struct varlink_client *daemon;
	json_object *scope; /* the parameters that name the recorder */
	struct vault_binary *binaries;
	size_t n_binaries, room;
	const struct vault_binary **sorted;
	const struct vault_binary **fitting; /* room for all, for the present question */
};

/* By kind, and then a JIT's files by pid and the others by inode. */
static int compare_binaries(const void *left, const void *right)
{
	const struct vault_binary *a = *(const struct vault_binary *const *)left;
	const struct vault_binary *b = *(const struct vault_binary *const *)right;

	if (a->kind != b->kind || vault_kind_is_jit(a->kind))
		return COMPARE(a->kind, b->kind) ?: COMPARE(a->pid, b->pid);
	return COMPARE(a->file.device, b->file.device) ?: COMPARE(a->file.inode, b->file.inode);
}

static const struct vault_binary **find_equal(const struct vault_client *client,
                                              const struct vault_binary *wanted, size_t *ret_count)
{
	size_t first = array_count_below(client->sorted, client->n_binaries, sizeof(void *), &wanted,
	                                 compare_binaries);
	size_t end = first;

	while (end < client->n_binaries && compare_binaries(&client->sorted[end], &wanted) == 0)
		end++;
	*ret_count = end - first;
	return &client->sorted[first];
}

/* Gives the time up to which the vault has dealt with all that the recorder saw, or 0. */
static int wait_for_copies(struct varlink_client *daemon, uint64_t *ret_until_ns)
{
	uint64_t pending = 0;

	*ret_until_ns = 0;
	for (int i = 0; i < MAX_WAITS; i++) {
		_cleanup_json_ json_object *reply = NULL;
		int r = varlink_call(daemon, VAULT_INTERFACE ".Wait", NULL, &reply);

		if (r == -EREMOTE && strstr(varlink_strerror(daemon, r), VAULT_INTERFACE ".Off"))
			return log_debug_errno(ENOENT, "The daemon keeps no vault");
		if (r < 0)
			return log_warning_errno(r, "Cannot ask the vault: %s", varlink_strerror(daemon, r));
		if (json_get_u64(reply, "pending", &pending) < 0)
			return log_warning_errno(EBADMSG, "The vault's reply makes no sense");
		/* The recording was made before the first call, so that call's time will do. */
		*ret_until_ns = *ret_until_ns ?: member_u64(reply, "time_ns");
		if (pending == 0)
			return 0;
		if (i == 0)
			log_info("Waiting for the vault to copy %" PRIu64 " files", pending);
	}
	log_warning("The vault has yet to copy %" PRIu64 " files. Try again later for those.", pending);
	return 0;
}

static int add_binary(json_object *row, void *userdata)
{
	struct vault_client *client = userdata;
	int r;

	if (!ARRAY_RESERVE(client->binaries, client->room, client->n_binaries + 1))
		return log_oom();
	r = vault_binary_from_json(row, &client->binaries[client->n_binaries]);
	if (r < 0)
		return log_warning_errno(r, "Cannot read the vault's list: %m");
	client->n_binaries++;
	return 0;
}

static json_object *scope_to_json(const struct vault_recording *recording)
{
	json_object *scope = json_new_object(), *events = json_set_array(scope, "events");

	/* One event is enough to name its recorder. A few more make up for any that the daemon missed. */
	for (size_t i = 0; i < recording->n_event_ids; i += howmany(recording->n_event_ids, VAULT_MAX_EVENTS))
		if (recording->event_ids[i] <= INT64_MAX)
			json_append(events, json_object_new_uint64(recording->event_ids[i]));
	if (!id128_is_null(recording->boot))
		json_set_string(scope, "boot_id", ID128_TO_UUID(recording->boot));
	return scope;
}

static int fetch_binaries(struct vault_client *client, const struct vault_recording *recording,
                          uint64_t until_ns)
{
	_cleanup_json_ json_object *parameters = scope_to_json(recording);
	int r;

	json_set_bool(parameters, "all_kinds", true);
	json_set_u64(parameters, "from_ns", recording->from_ns);
	/* Times of different boots cannot be compared. */
	json_set_u64(parameters, "until_ns", boot_id_is_current(recording->boot) ? until_ns : 0);
	r = daemon_list(client->daemon, VAULT_INTERFACE ".ListBinaries", parameters, "binaries", add_binary,
	                client);
	if (r < 0)
		return r;

	client->sorted = calloc(client->n_binaries + 1, sizeof(void *));
	client->fitting = calloc(client->n_binaries + 1, sizeof(void *));
	if (!client->sorted || !client->fitting)
		return log_oom();
	for (size_t i = 0; i < client->n_binaries; i++)
		client->sorted[i] = &client->binaries[i];
	qsort(client->sorted, client->n_binaries, sizeof(void *), compare_binaries);
	return 0;
}

int vault_client_new(const char *socket_path, const struct vault_recording *recording,
                     struct vault_client **ret)
{
	_cleanup_vault_ struct vault_client *client = calloc(1, sizeof(*client));
	uint64_t until_ns;
	int r;

	if (!client)
		return log_oom();
	r = varlink_connect(socket_path, &client->daemon);
	if (r == -ENOENT || r == -ECONNREFUSED)
		return log_debug_errno(ENOENT, "No daemon listens at %s", socket_path);
	if (r < 0)
		return log_warning_errno(r, "Cannot ask the vault at %s: %m", socket_path);
	r = wait_for_copies(client->daemon, &until_ns);
	if (r < 0)
		return r;
	r = fetch_binaries(client, recording, until_ns);
	if (r < 0)
		return r;
	client->scope = scope_to_json(recording);
	client->socket_path = strdup(socket_path);
	if (!client->socket_path)
		return log_oom();
	*ret = TAKE_PTR(client);
	return 0;
}

void vault_client_free(struct vault_client *client)
{
	if (!client)
		return;
	for (size_t i = 0; i < client->n_binaries; i++)
		free(client->binaries[i].path);
	free(client->binaries);
	free(client->sorted);
	free(client->fitting);
	free(client->socket_path);
	json_object_put(client->scope);
	varlink_client_free(client->daemon);
	free(client);
}

/* The daemon hangs up on a client that is silent for long, as one is while it writes a large file. */
static int call_open(struct vault_client *client, json_object *parameters, json_object **ret)
{
	int r = -ENOTCONN;

	if (client->daemon)
		r = varlink_call(client->daemon, VAULT_INTERFACE ".Open", parameters, ret);
	if (r >= 0)
		return r;
	varlink_client_free(TAKE_PTR(client->daemon));
	r = varlink_connect(client->socket_path, &client->daemon);
	if (r < 0)
		return log_warning_errno(r, "Cannot ask the vault at %s: %m", client->socket_path);
	r = varlink_call(client->daemon, VAULT_INTERFACE ".Open", parameters, ret);
	return r < 0 ? log_warning_errno(r, "Cannot ask the vault: %s", varlink_strerror(client->daemon, r))
	             : 0;
}

static enum reason open_copy(struct vault_client *client, json_object *parameters, int *ret_fd)
{
	_cleanup_json_ json_object *reply = NULL;
	int fd;

	if (call_open(client, parameters, &reply) < 0)
		return REASON_UNREADABLE;
	fd = varlink_take_fd(client->daemon);
	if (fd < 0)
		return reason_from_name(member_string(reply, "reason") ?: "");
	*ret_fd = fd;
	return REASON_NONE;
}

static enum reason open_chosen(struct vault_client *client, const struct vault_binary *binary, int *ret_fd)
{
	_cleanup_json_ json_object *parameters = json_new_object();
	char hex[CONTENT_HASH_HEX_SIZE];

	json_set_string(parameters, "hash", content_hash_format(&binary->hash, hex));
	return open_copy(client, parameters, ret_fd);
}

static enum reason open_by_id(struct vault_client *client, enum vault_kind kind, const struct build_id *id,
                              int *ret_fd)
{
	char hex[BUILD_ID_HEX_SIZE];

	if (!client || id->size == 0)
		return REASON_NOT_RECORDED;
	json_set_string(client->scope, "build_id", build_id_format(id, hex));
	json_set_string(client->scope, "kind", vault_kind_name(kind));
	return open_copy(client, client->scope, ret_fd);
}

enum reason vault_open_by_id(struct vault_client *client, const struct build_id *id, int *ret_fd)
{
	return open_by_id(client, VAULT_KIND_BINARY, id, ret_fd);
}

/* Leaves the versions that the record may mean in `client->fitting`, and returns their number. */
static size_t find_versions(struct vault_client *client, const struct vault_record *record)
{
	size_t count;
	const struct vault_binary **binaries =
		find_equal(client, &(struct vault_binary){.file = record->file}, &count);

	memcpy(client->fitting, binaries, count * sizeof(void *));
	return vault_narrow_versions(client->fitting, count, record);
}

static enum reason choose_version(struct vault_client *client, const struct vault_record *record,
                                  const struct vault_binary **ret)
{
	size_t count = find_versions(client, record);
	enum reason reason = vault_choose_version(client->fitting, count, record, ret);

	for (size_t i = 0; reason != REASON_NONE && i < count; i++) {
		const struct vault_binary *binary = client->fitting[i];

		log_debug("The vault is not sure of %s in process %" PRIu32 " from %" PRIu64 " to %" PRIu64
		          " ns. It saw a version (%s) in process %" PRIu32 " at %" PRIu64 " ns, and %s.",
		          record->path, record->pid, record->from_ns, record->until_ns,
		          reason_name(binary->reason) ?: "kept", binary->pid, binary->first_ns,
		          binary->complete ? "missed none" : "may have missed others");
	}
	/* That a version is not proven says less than why it was lost. */
	for (size_t i = 0; reason == REASON_NOT_RECORDED && i < count; i++)
		if (client->fitting[i]->reason != REASON_NONE &&
		    vault_paths_agree(client->fitting[i]->path, record->path))
			*ret = client->fitting[i];
	return reason;
}

static enum reason choose_debug_file(struct vault_client *client, const struct vault_binary *binary,
                                     const struct vault_binary **ret)
{
	size_t count, n_fitting = 0;
	const struct vault_binary **files = find_equal(
		client, &(struct vault_binary){.kind = VAULT_KIND_DEBUG, .file = binary->file}, &count);

	for (size_t i = 0; i < count; i++)
		if (files[i]->file.generation == binary->file.generation &&
		    build_id_compare(&files[i]->id, &binary->id) == 0 &&
		    vault_debug_file_is_trusted(files[i], binary))
			client->fitting[n_fitting++] = files[i];
	return vault_choose_by_file(client->fitting, n_fitting, ret);
}

enum reason vault_open_debug_by_id(struct vault_client *client, const struct build_id *id, int *ret_fd)
{
	const struct vault_binary *chosen;

	if (!client || !build_id_is_content_id(id))
		return open_by_id(client, VAULT_KIND_DEBUG, id, ret_fd);
	for (size_t i = 0; i < client->n_binaries; i++)
		if (client->binaries[i].reason == REASON_NONE &&
		    content_id_matches(id, &client->binaries[i].hash) &&
		    choose_debug_file(client, &client->binaries[i], &chosen) == REASON_NONE)
			return open_chosen(client, chosen, ret_fd);
	return REASON_NOT_RECORDED;
}

enum reason vault_open_by_file(struct vault_client *client, enum vault_kind kind,
                               const struct vault_record *records, size_t n_records, int *ret_fd)
{
	const struct vault_binary *chosen = NULL;
	enum reason reason = REASON_NOT_RECORDED;

	assert(!vault_kind_is_jit(kind));

	for (size_t i = 0; client && i < n_records; i++) {
		struct vault_record record = records[i];
		const struct vault_binary *binary;

		record.for_copy = true;
		reason = choose_version(client, &record, &binary);
		if (reason == REASON_VERSION_AMBIGUOUS ||
		    (reason == REASON_NONE && chosen && !vault_same_program(chosen, binary)))
			return REASON_SEVERAL_VERSIONS;
		if (binary && binary->reason != REASON_NONE)
			return binary->reason;
		if (reason != REASON_NONE)
			return reason;
		chosen = binary;
	}
	if (chosen && kind == VAULT_KIND_DEBUG)
		reason = choose_debug_file(client, chosen, &chosen);
	return reason ?: open_chosen(client, chosen, ret_fd);
}

enum reason vault_open_jit(struct vault_client *client, enum vault_kind kind,
                           const struct vault_process *process, int *ret_fd)
{
	const struct vault_binary **files, *chosen = NULL;
	size_t count;

	assert(vault_kind_is_jit(kind));

	if (!client)
		return REASON_NOT_RECORDED;
	files = find_equal(client, &(struct vault_binary){.kind = kind, .pid = process->pid}, &count);
	return vault_choose_by_process(files, count, process, &chosen) ?: open_chosen(client, chosen, ret_fd);
}

enum reason vault_find_id(struct vault_client *client, const struct vault_record *record,
                          struct build_id *ret)
{
	struct vault_record for_copy = *record;
	const struct vault_binary *chosen;
	enum reason reason;

	for_copy.for_copy = true;
	reason = choose_version(client, &for_copy, &chosen);
	if (reason == REASON_NONE && chosen->reason == REASON_NONE && chosen->id.size == 0)
		return REASON_NO_ID;

	reason = reason ?: choose_version(client, record, &chosen);
	if (reason == REASON_NONE)
		*ret = chosen->id;
	return reason;
}

void vault_find_versions(struct vault_client *client, const struct vault_record *record,
                         struct vault_versions *ret)
{
	size_t count = find_versions(client, record);

	vault_versions_init(ret, client->fitting, count, &record->file);
}
