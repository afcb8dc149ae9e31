/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/client.h"

#include <inttypes.h>

#include "lib/array.h"
#include "lib/log.h"
#include "lib/varlink/query.h"

/* Each call of Wait takes up to 10 seconds. */
#define MAX_WAITS 12

struct vault_client {
	char *socket_path;
	struct varlink_client *daemon;
	struct vault_binary *binaries;
	size_t n_binaries, room;
	const struct vault_binary **by_id, **by_inode;
};

typedef int (*comparison)(const void *a, const void *b);

static int compare_ids(const void *left, const void *right)
{
	const struct vault_binary *const *a = left, *const *b = right;

	return build_id_compare(&(*a)->id, &(*b)->id);
}

static int compare_inodes(const void *left, const void *right)
{
	const struct vault_binary *const *a = left, *const *b = right;

	return COMPARE((*a)->file.device, (*b)->file.device) ?: COMPARE((*a)->file.inode, (*b)->file.inode);
}

/* Returns NULL when out of memory. */
static const struct vault_binary **sort_binaries(const struct vault_client *client, comparison compare)
{
	const struct vault_binary **sorted = calloc(client->n_binaries + 1, sizeof(void *));

	if (!sorted)
		return NULL;
	for (size_t i = 0; i < client->n_binaries; i++)
		sorted[i] = &client->binaries[i];
	qsort(sorted, client->n_binaries, sizeof(void *), compare);
	return sorted;
}

/* Returns the first of the binaries that have the ID of `wanted` or, if it has none, its inode. */
static const struct vault_binary **find_equal(const struct vault_client *client,
                                              const struct vault_binary *wanted, size_t *ret_count)
{
	const struct vault_binary **sorted = wanted->id.size > 0 ? client->by_id : client->by_inode, **first,
				  **last;
	comparison compare = wanted->id.size > 0 ? compare_ids : compare_inodes;

	*ret_count = 0;
	first = last = bsearch(&wanted, sorted, client->n_binaries, sizeof(void *), compare);
	if (!first)
		return NULL;
	while (first > sorted && compare(first - 1, &wanted) == 0)
		first--;
	while (last < sorted + client->n_binaries && compare(last, &wanted) == 0)
		last++;
	*ret_count = (size_t)(last - first);
	return first;
}

static int wait_for_copies(struct varlink_client *daemon)
{
	uint64_t pending = 0;

	for (int i = 0; i < MAX_WAITS; i++) {
		_cleanup_json_ json_object *reply = NULL;
		int r = varlink_call(daemon, VAULT_INTERFACE ".Wait", NULL, &reply);

		/* The vault is off, or the daemon is older than it. */
		if (r == -EREMOTE)
			return log_debug_errno(ENOENT, "No vault: %s", varlink_strerror(daemon, r));
		if (r < 0)
			return log_warning_errno(r, "Cannot ask the vault: %s", varlink_strerror(daemon, r));
		if (json_get_u64(reply, "pending", &pending) < 0)
			return log_warning_errno(EBADMSG, "The vault's reply makes no sense");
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

static int fetch_binaries(struct vault_client *client, sd_id128_t boot, const uint64_t *event_ids,
                          size_t n_event_ids)
{
	_cleanup_json_ json_object *parameters = json_new_object();
	json_object *events = json_set_array(parameters, "events");
	int r;

	/* One event is enough to name its recorder. A few more make up for any that the daemon missed. */
	for (size_t i = 0; i < n_event_ids; i += howmany(n_event_ids, VAULT_MAX_EVENTS))
		if (event_ids[i] <= INT64_MAX)
			json_append(events, json_object_new_uint64(event_ids[i]));
	if (!sd_id128_is_null(boot))
		json_set_string(parameters, "boot_id", SD_ID128_TO_UUID_STRING(boot));
	r = daemon_list(client->daemon, VAULT_INTERFACE ".ListBinaries", parameters, "binaries", add_binary,
	                client);
	if (r < 0)
		return r;

	client->by_id = sort_binaries(client, compare_ids);
	client->by_inode = sort_binaries(client, compare_inodes);
	return client->by_id && client->by_inode ? 0 : log_oom();
}

int vault_client_new(const char *socket_path, sd_id128_t boot, const uint64_t *event_ids, size_t n_event_ids,
                     struct vault_client **ret)
{
	_cleanup_vault_ struct vault_client *client = calloc(1, sizeof(*client));
	int r;

	if (!client)
		return log_oom();
	r = varlink_connect(socket_path, &client->daemon);
	if (r < 0)
		return log_debug_errno(ENOENT, "No vault: cannot connect to %s: %s", socket_path,
		                       strerror(-r));
	r = wait_for_copies(client->daemon);
	if (r < 0)
		return r;
	r = fetch_binaries(client, boot, event_ids, n_event_ids);
	if (r < 0)
		return r;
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
	free(client->by_id);
	free(client->by_inode);
	free(client->socket_path);
	varlink_client_free(client->daemon);
	free(client);
}

/* The daemon hangs up on a client that is silent for long, as one is while it writes a large file. */
static int call_open(struct vault_client *client, json_object *parameters)
{
	_cleanup_json_ json_object *reply = NULL;
	int r = -ENOTCONN;

	if (client->daemon)
		r = varlink_call(client->daemon, VAULT_INTERFACE ".Open", parameters, &reply);
	if (r >= 0)
		return r;
	varlink_client_free(TAKE_PTR(client->daemon));
	r = varlink_connect(client->socket_path, &client->daemon);
	if (r < 0)
		return r;
	return varlink_call(client->daemon, VAULT_INTERFACE ".Open", parameters, &reply);
}

static enum reason open_copy(struct vault_client *client, const char *key, const char *hex, int *ret_fd)
{
	_cleanup_json_ json_object *parameters = json_new_object();
	_cleanup_close_ int fd = -1;
	int r;

	json_set_string(parameters, key, hex);
	r = call_open(client, parameters);
	if (r < 0) {
		log_debug_errno(r, "Cannot open %s in the vault: %m", hex);
		return REASON_UNREADABLE;
	}
	fd = varlink_take_fd(client->daemon);
	if (fd < 0)
		return REASON_NOT_RECORDED;
	if (ret_fd)
		*ret_fd = TAKE_FD(fd);
	return REASON_NONE;
}

static enum reason open_chosen(struct vault_client *client, const struct vault_binary *binary, int *ret_fd)
{
	char hex[CONTENT_HASH_HEX_SIZE];

	return ret_fd ? open_copy(client, "hash", content_hash_format(&binary->hash, hex), ret_fd)
	              : REASON_NONE;
}

enum reason vault_open_by_id(struct vault_client *client, const struct build_id *id, int *ret_fd)
{
	const struct vault_binary **binaries, *chosen;
	char hex[BUILD_ID_HEX_SIZE];
	enum reason reason;
	size_t count;

	if (!client || id->size == 0)
		return REASON_NOT_RECORDED;
	binaries = find_equal(client, &(struct vault_binary){.id = *id}, &count);
	reason = vault_choose_by_id(binaries, count, &chosen);
	if (reason == REASON_NONE)
		return open_chosen(client, chosen, ret_fd);

	/* Another recorder may have seen the file. */
	if (reason != REASON_ID_CONTESTED &&
	    open_copy(client, "build_id", build_id_format(id, hex), ret_fd) == REASON_NONE)
		return REASON_NONE;
	return reason;
}

enum reason vault_open_by_file(struct vault_client *client, const struct file_id *file, const char *path,
                               int *ret_fd)
{
	_cleanup_free_ const struct vault_binary **fitting = NULL;
	const struct vault_binary **binaries, *chosen;
	size_t count, n_fitting = 0;
	enum reason reason;

	if (!client)
		return REASON_NOT_RECORDED;
	binaries = find_equal(client, &(struct vault_binary){.file = *file}, &count);
	fitting = calloc(count + 1, sizeof(void *));
	if (!fitting)
		return REASON_UNREADABLE;

	/* Where a generation is missing, as in the records that perf synthesizes, the name has to agree. */
	for (size_t i = 0; i < count; i++)
		if (file->generation != 0 && binaries[i]->file.generation != 0
		            ? binaries[i]->file.generation == file->generation
		            : vault_paths_agree(binaries[i]->path, path))
			fitting[n_fitting++] = binaries[i];
	reason = vault_choose_by_file(fitting, n_fitting, &chosen);
	return reason == REASON_NONE ? open_chosen(client, chosen, ret_fd) : reason;
}

enum reason vault_find_id(const struct vault_client *client, const struct vault_record *record,
                          struct build_id *ret)
{
	size_t count;
	const struct vault_binary **binaries =
		find_equal(client, &(struct vault_binary){.file = record->file}, &count);

	return vault_choose_id(binaries, count, record, ret);
}

void vault_find_versions(const struct vault_client *client, const struct file_id *file,
                         struct vault_versions *ret)
{
	size_t count;
	const struct vault_binary **binaries =
		find_equal(client, &(struct vault_binary){.file = *file}, &count);

	vault_versions_init(ret, binaries, count, file);
}
