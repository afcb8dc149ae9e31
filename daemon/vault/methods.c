/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/methods.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "daemon/vault/query.h"
#include "include/protocol.h"
#include "include/vault-description.h"

/* A call that waits for the vault's thread. It outlives a client that leaves meanwhile. */
struct request {
	struct vault_task task;
	struct varlink_call *call; /* NULL once the client has left */
	int result;

	struct vault_listing listing;
	struct vault_page page;

	struct build_id id; /* if it is empty, `hash` says what to open */
	struct content_hash hash;
	uint64_t size;
};

static void on_client_gone(void *request)
{
	((struct request *)request)->call = NULL;
}

static int refuse_as_off(struct varlink_call *call)
{
	return varlink_error(call, VAULT_INTERFACE ".Off", NULL);
}

static void reply_with_failure(struct varlink_call *call)
{
	_cleanup_json_ json_object *parameters = json_new_object();

	json_set_string(parameters, "reason", "The vault cannot be read. The daemon's log says why.");
	varlink_error(call, STATS_INTERFACE ".Failed", parameters);
}

static void ask(struct vault *vault, struct varlink_call *call, struct request *request,
                void (*run)(void *, struct store *), void (*done)(void *))
{
	request->call = call;
	request->listing.uid = varlink_caller_uid(call);
	request->task = (struct vault_task){.run = run, .done = done, .userdata = request};
	varlink_hold(call, on_client_gone, request);
	vault_ask(vault, &request->task);
}

static void on_wait_over(void *call, size_t pending)
{
	_cleanup_json_ json_object *reply = json_new_object();

	json_set_u64(reply, "pending", pending);
	varlink_reply(call, reply);
}

static void on_waiter_gone(void *waiter)
{
	vault_waiter_free(waiter);
}

static int method_wait(struct varlink_call *call, json_object *parameters, void *vault)
{
	struct vault_waiter *waiter;

	if (!vault)
		return refuse_as_off(call);
	waiter = vault_wait(vault, varlink_caller_uid(call), on_wait_over, call);
	if (!waiter)
		return -ENOMEM;
	varlink_hold(call, on_waiter_gone, waiter);
	return 0;
}

static void list_in_thread(void *userdata, struct store *store)
{
	struct request *request = userdata;

	request->result = store_list(store, &request->listing, &request->page);
}

static void reply_with_page(struct varlink_call *call, const struct vault_page *page)
{
	_cleanup_json_ json_object *reply = json_new_object();
	json_object *rows = json_set_array(reply, "binaries");
	char next[32];

	for (size_t i = 0; i < page->count; i++)
		json_append(rows, vault_binary_to_json(&page->binaries[i]));
	snprintf(next, sizeof(next), "%" PRIu64, page->next);
	json_set_string(reply, "next", page->next != 0 ? next : NULL);
	varlink_reply(call, reply);
}

static void on_listed(void *userdata)
{
	_cleanup_free_ struct request *request = userdata;

	if (request->call && request->result < 0)
		reply_with_failure(request->call);
	else if (request->call)
		reply_with_page(request->call, &request->page);
	vault_page_done(&request->page);
}

static bool get_events(json_object *parameters, struct vault_listing *listing)
{
	json_object *events;
	int r = json_get(parameters, "events", json_type_array, &events);

	if (r < 0 || json_object_array_length(events) > VAULT_MAX_EVENTS)
		return r == -ENOENT;
	listing->by_events = true;
	listing->n_events = json_object_array_length(events);
	for (size_t i = 0; i < listing->n_events; i++) {
		json_object *event = json_object_array_get_idx(events, i);

		if (!json_object_is_type(event, json_type_int) || json_object_get_int64(event) < 0)
			return false;
		listing->events[i] = (uint64_t)json_object_get_int64(event);
	}
	return true;
}

static int method_list_binaries(struct varlink_call *call, json_object *parameters, void *vault)
{
	_cleanup_free_ struct request *request = calloc(1, sizeof(*request));
	const char *boot = NULL, *after = NULL;

	if (!request)
		return -ENOMEM;
	if (!vault)
		return refuse_as_off(call);
	if (!get_events(parameters, &request->listing))
		return varlink_invalid_parameter(call, "events");
	if (json_get_string(parameters, "boot_id", &boot) == -EINVAL ||
	    (boot && sd_id128_from_string(boot, &request->listing.boot) < 0))
		return varlink_invalid_parameter(call, "boot_id");
	if (json_get_string(parameters, "after", &after) == -EINVAL ||
	    (after && parse_u64(after, 0, INT64_MAX, &request->listing.after) < 0))
		return varlink_invalid_parameter(call, "after");
	ask(vault, call, TAKE_PTR(request), list_in_thread, on_listed);
	return 0;
}

static void open_in_thread(void *userdata, struct store *store)
{
	struct request *request = userdata;
	uint32_t uid = request->listing.uid;
	struct stat status;

	request->result = request->id.size > 0 ? store_open_by_id(store, uid, &request->id)
	                                       : store_open_by_hash(store, uid, &request->hash);
	if (request->result >= 0 && fstat(request->result, &status) == 0)
		request->size = (uint64_t)status.st_size;
}

static void on_opened(void *userdata)
{
	_cleanup_json_ json_object *reply = json_new_object();
	_cleanup_free_ struct request *request = userdata;
	_cleanup_close_ int fd = request->result;

	if (!request->call)
		return;
	json_set_u64_or_null(reply, "size", fd >= 0, request->size);
	if (fd >= 0)
		varlink_reply_with_fd(request->call, reply, TAKE_FD(fd));
	else if (fd == -ENOENT)
		varlink_reply(request->call, reply);
	else
		reply_with_failure(request->call);
}

static int method_open(struct varlink_call *call, json_object *parameters, void *vault)
{
	_cleanup_free_ struct request *request = calloc(1, sizeof(*request));
	const char *hash = NULL, *id = NULL;

	if (!request)
		return -ENOMEM;
	if (!vault)
		return refuse_as_off(call);
	if (json_get_string(parameters, "build_id", &id) == -EINVAL ||
	    (id && build_id_parse(id, &request->id) < 0))
		return varlink_invalid_parameter(call, "build_id");
	if (json_get_string(parameters, "hash", &hash) == -EINVAL || !hash == !id ||
	    (hash && content_hash_parse(hash, &request->hash) < 0))
		return varlink_invalid_parameter(call, "hash");
	ask(vault, call, TAKE_PTR(request), open_in_thread, on_opened);
	return 0;
}

const struct varlink_interface vault_interface = {
	.name = VAULT_INTERFACE,
	.description = VAULT_DESCRIPTION,
	.methods =
		(const struct varlink_method[]){
			{"Wait", method_wait},
			{"ListBinaries", method_list_binaries,
                         (const char *const[]){"events", "boot_id", "after", NULL}},
			{"Open", method_open, (const char *const[]){"hash", "build_id", NULL}},
			{},
		},
};

void vault_set_status_json(struct vault *vault, json_object *status)
{
	static const enum reason reasons[] = {
		REASON_FILE_GONE,  REASON_UNREADABLE, REASON_CHANGED,   REASON_NOT_ELF,
		REASON_TOO_LARGE,  REASON_VAULT_FULL, REASON_DISK_FULL, REASON_WRITE_FAILED,
		REASON_QUEUE_FULL, REASON_WRONG_ID,   REASON_EVICTED,
	};
	json_object *object, *not_kept;
	struct vault_status now;

	if (!vault) {
		json_set(status, "vault", NULL);
		return;
	}
	vault_get_status(vault, &now);
	object = json_set_object(status, "vault");
	json_set_u64_or_null(object, "files", now.usage.known, now.usage.files);
	json_set_u64_or_null(object, "bytes", now.usage.known, now.usage.bytes);
	json_set_u64(object, "max_bytes", now.max_bytes);
	json_set_u64(object, "pending", now.pending);
	json_set_u64(object, "copied_files", now.copied_files);
	json_set_u64(object, "copied_bytes", now.copied_bytes);
	not_kept = json_set_object(object, "not_kept");
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		json_set_u64(not_kept, reason_name(reasons[i]), now.not_kept[reasons[i]]);
}
