/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/methods.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "daemon/vault/query.h"
#include "include/protocol.h"
#include "include/vault-description.h"

/* A call that waits for the vault's thread. If its task runs already, it outlives a client that leaves. */
struct request {
	struct vault_task task;
	struct varlink_call *call; /* NULL once the client has left */
	int result;

	struct vault_listing listing;
	struct vault_page page;

	enum vault_kind kind;
	struct build_id id; /* if it is empty, `hash` says what to open */
	struct content_hash hash;
	int fd;
	uint64_t size;
};

static void on_client_gone(void *userdata)
{
	struct request *request = userdata;

	if (vault_task_cancel(&request->task))
		free(request);
	else
		request->call = NULL;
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

struct question {
	/* Returns NULL, or the name of a bad parameter. */
	const char *(*parse)(json_object *parameters, struct request *request);
	void (*run)(void *request, struct store *store);
	void (*done)(void *request);
};

static int ask(struct vault *vault, struct varlink_call *call, json_object *parameters,
               struct question question)
{
	_cleanup_free_ struct request *request = calloc(1, sizeof(*request));
	const char *bad;

	if (!request)
		return -ENOMEM;
	if (!vault)
		return refuse_as_off(call);
	bad = question.parse(parameters, request);
	if (bad)
		return varlink_invalid_parameter(call, bad);

	request->call = call;
	request->listing.scope.uid = varlink_caller_uid(call);
	request->task = (struct vault_task){.run = question.run,
	                                    .done = question.done,
	                                    .userdata = request,
	                                    .payer = varlink_caller_uid(call)};
	varlink_hold(call, on_client_gone, request);
	vault_ask(vault, &TAKE_PTR(request)->task);
	return 0;
}

static void on_wait_over(void *call, size_t pending)
{
	_cleanup_json_ json_object *reply = json_new_object();

	json_set_u64(reply, "pending", pending);
	json_set_u64(reply, "time_ns", varlink_received_ns(call));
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

static bool get_events(json_object *parameters, struct vault_scope *scope)
{
	json_object *events;
	int r = json_get(parameters, "events", json_type_array, &events);

	if (r < 0 || json_object_array_length(events) > VAULT_MAX_EVENTS)
		return r == -ENOENT;
	scope->by_events = true;
	scope->n_events = json_object_array_length(events);
	for (size_t i = 0; i < scope->n_events; i++) {
		json_object *event = json_object_array_get_idx(events, i);

		if (!json_object_is_type(event, json_type_int) || json_object_get_int64(event) < 0)
			return false;
		scope->events[i] = (uint64_t)json_object_get_int64(event);
	}
	return true;
}

static const char *get_scope(json_object *parameters, struct vault_scope *scope)
{
	const char *boot = NULL;

	if (!get_events(parameters, scope))
		return "events";
	if (json_get_string(parameters, "boot_id", &boot) == -EINVAL ||
	    (boot && id128_parse(boot, &scope->boot) < 0))
		return "boot_id";
	return NULL;
}

static const char *get_listing(json_object *parameters, struct request *request)
{
	struct vault_listing *listing = &request->listing;
	const char *after = NULL;

	if (json_get_bool(parameters, "all_kinds", &listing->all_kinds) == -EINVAL)
		return "all_kinds";
	if (json_get_u64(parameters, "from_ns", &listing->from_ns) == -EINVAL || listing->from_ns > INT64_MAX)
		return "from_ns";
	if (json_get_u64(parameters, "until_ns", &listing->until_ns) == -EINVAL ||
	    listing->until_ns > INT64_MAX)
		return "until_ns";
	if (json_get_string(parameters, "after", &after) == -EINVAL ||
	    (after && parse_u64(after, 0, INT64_MAX, &listing->after) < 0))
		return "after";
	return get_scope(parameters, &listing->scope);
}

static const char *get_wanted_file(json_object *parameters, struct request *request)
{
	const char *hash = NULL, *id = NULL, *kind = NULL;

	if (json_get_string(parameters, "build_id", &id) == -EINVAL ||
	    (id && build_id_parse(id, &request->id) < 0))
		return "build_id";
	if (json_get_string(parameters, "hash", &hash) == -EINVAL || !hash == !id ||
	    (hash && content_hash_parse(hash, &request->hash) < 0))
		return "hash";
	if (json_get_string(parameters, "kind", &kind) == -EINVAL ||
	    (kind && vault_kind_parse(kind, &request->kind) < 0) || vault_kind_is_jit(request->kind))
		return "kind";
	return get_scope(parameters, &request->listing.scope);
}

static int method_list_binaries(struct varlink_call *call, json_object *parameters, void *vault)
{
	return ask(vault, call, parameters,
	           (struct question){.parse = get_listing, .run = list_in_thread, .done = on_listed});
}

static void open_in_thread(void *userdata, struct store *store)
{
	struct request *request = userdata;
	const struct vault_scope *scope = &request->listing.scope;
	struct stat status;

	request->fd = -1;
	if (request->id.size > 0)
		request->result = store_open_by_id(store, scope, request->kind, &request->id, &request->fd);
	else
		request->result = store_open_by_hash(store, scope->uid, &request->hash, &request->fd);
	if (request->fd >= 0 && fstat(request->fd, &status) == 0)
		request->size = (uint64_t)status.st_size;
}

static void on_opened(void *userdata)
{
	_cleanup_json_ json_object *reply = json_new_object();
	_cleanup_free_ struct request *request = userdata;
	_cleanup_close_ int fd = request->fd;

	if (!request->call)
		return;
	if (request->result < 0) {
		reply_with_failure(request->call);
		return;
	}
	json_set_u64_or_null(reply, "size", fd >= 0, request->size);
	json_set_string(reply, "reason", reason_name(request->result));
	if (fd >= 0)
		varlink_reply_with_fd(request->call, reply, TAKE_FD(fd));
	else
		varlink_reply(request->call, reply);
}

static int method_open(struct varlink_call *call, json_object *parameters, void *vault)
{
	return ask(vault, call, parameters,
	           (struct question){.parse = get_wanted_file, .run = open_in_thread, .done = on_opened});
}

const struct varlink_interface vault_interface = {
	.name = VAULT_INTERFACE,
	.description = VAULT_DESCRIPTION,
	.methods =
		(const struct varlink_method[]){
			{"Wait", method_wait},
			{"ListBinaries", method_list_binaries,
                         (const char *const[]){"events", "boot_id", "all_kinds", "from_ns", "until_ns",
                                               "after", NULL}},
			{"Open", method_open,
                         (const char *const[]){"hash", "build_id", "kind", "events", "boot_id", NULL}},
			{},
		},
};

void vault_set_status_json(struct vault *vault, json_object *status)
{
	static const enum reason reasons[] = {
		REASON_FILE_GONE,  REASON_UNREADABLE, REASON_CHANGED,   REASON_NOT_ELF,
		REASON_TOO_LARGE,  REASON_VAULT_FULL, REASON_DISK_FULL, REASON_WRITE_FAILED,
		REASON_QUEUE_FULL, REASON_WRONG_ID,   REASON_EVICTED,   REASON_COPY_DAMAGED,
	};
	const struct store_usage *usage;
	json_object *object, *not_kept, *removed;
	struct vault_status now;

	if (!vault) {
		json_set(status, "vault", NULL);
		return;
	}
	vault_get_status(vault, &now);
	usage = &now.usage;
	object = json_set_object(status, "vault");
	json_set_string(object, "error", usage->error < 0 ? store_strerror(usage->error) : NULL);
	json_set_u64_or_null(object, "files", usage->known, usage->files);
	json_set_u64_or_null(object, "bytes", usage->known, usage->bytes);
	json_set_u64(object, "max_bytes", now.max_bytes);
	json_set_u64(object, "pending", now.pending);
	json_set_u64(object, "copied_files", now.copied_files);
	json_set_u64(object, "copied_bytes", now.copied_bytes);

	removed = json_set_object(object, "removed");
	json_set_u64(removed, "size", usage->removed[REMOVAL_SIZE]);
	json_set_u64(removed, "age", usage->removed[REMOVAL_AGE]);
	json_set_u64(removed, "index", usage->removed[REMOVAL_INDEX]);

	now.not_kept[REASON_EVICTED] =
		usage->removed[REMOVAL_SIZE] + usage->removed[REMOVAL_AGE] + usage->removed[REMOVAL_INDEX];
	now.not_kept[REASON_COPY_DAMAGED] = usage->removed[REMOVAL_DAMAGE];
	not_kept = json_set_object(object, "not_kept");
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		json_set_u64(not_kept, reason_name(reasons[i]), now.not_kept[reasons[i]]);
}
