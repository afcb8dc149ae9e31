/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/ledger/row.h"
#include "lib/fileid/file-json.h"

static json_object *times_to_json(const struct record_times *times)
{
	json_object *object = json_new_object();

	json_set_u64(object, "first", times->first);
	json_set_u64(object, "last", times->last);
	json_set_u64_or_null(object, "clock_id", times->clock != 0, times->clock - 1);
	json_set_u64_or_null(object, "path_hash", times->path_hash != 0, times->path_hash);
	json_set_bool(object, "untimed", times->untimed);
	json_set_bool(object, "sole", times->sole);
	return object;
}

json_object *ledger_row_to_json(const struct ledger_row *row)
{
	json_object *object = json_new_object();
	char hex[BUILD_ID_HEX_SIZE];

	json_set_string(object, "boot_id", ID128_TO_UUID(row->boot));
	json_set_u64(object, "event", row->event_id);
	json_set_file(object, &row->file, row->ctime_ns);
	json_set_u64(object, "records", row->records);
	json_set_u64(object, "first_ns", row->first_ns);
	json_set_u64(object, "last_ns", row->last_ns);
	if (row->first_record.time_ns != 0) {
		json_object *record = json_set_object(object, "first_record");

		json_set_u64(record, "pid", row->first_record.pid);
		json_set_u64(record, "start", row->first_record.start);
		json_set_u64(record, "time_ns", row->first_record.time_ns);
	} else {
		json_set(object, "first_record", NULL);
	}
	json_set_string(object, "reason", reason_name(row->result.reason));
	json_set_string(object, "build_id", build_id_format(&row->result.id, hex));
	json_set_bool(object, "proven", row->result.proven);
	json_set_u64(object, "last_event", MAX(row->event_id, row->last_event_id));
	json_set(object, "times", row->times.first != 0 ? times_to_json(&row->times) : NULL);
	return object;
}

json_object *ledger_span_to_json(const struct ledger_span *span)
{
	json_object *object = json_new_object();

	json_set_string(object, "boot_id", ID128_TO_UUID(span->boot));
	json_set_u64(object, "from_ns", span->from_ns);
	json_set_u64(object, "to_ns", span->to_ns);
	json_set_bool(object, "complete", span->complete);
	return object;
}

static bool get_number(json_object *object, const char *key, uint64_t max, uint64_t *ret)
{
	return json_get_u64(object, key, ret) >= 0 && *ret <= max;
}

/* Half the range leaves room for sums and differences of times. */
static bool get_time(json_object *object, const char *key, uint64_t *ret)
{
	return get_number(object, key, INT64_MAX / 2, ret);
}

static bool get_first_record(json_object *object, struct first_record *ret)
{
	json_object *record;
	int r = json_get(object, "first_record", json_type_object, &record);

	if (r < 0)
		return r == -ENOENT;
	return get_number(record, "pid", UINT32_MAX, &ret->pid) &&
	       get_number(record, "start", UINT64_MAX, &ret->start) &&
	       get_time(record, "time_ns", &ret->time_ns);
}

static bool get_boot(json_object *object, struct id128 *ret)
{
	const char *text;

	return json_get_string(object, "boot_id", &text) >= 0 && id128_parse(text, ret) >= 0;
}

static bool get_result(json_object *object, struct id_result *ret)
{
	const char *reason, *hex = "";
	bool proven;

	if (json_get_string(object, "reason", &reason) < 0 || json_get_bool(object, "proven", &proven) < 0 ||
	    json_get_string(object, "build_id", &hex) == -EINVAL)
		return false;
	*ret = (struct id_result){.reason = reason_from_name(reason), .proven = proven};
	return *hex ? build_id_parse(hex, &ret->id) >= 0 : !proven;
}

/* Leaves `*ret` alone if the member is absent or null. */
static bool get_optional(json_object *object, const char *key, uint64_t max, uint64_t *ret)
{
	int r = json_get_u64(object, key, ret);

	return r == -ENOENT || (r >= 0 && *ret <= max);
}

static bool get_times(json_object *row, struct record_times *ret)
{
	uint64_t clock_id = UINT64_MAX, hash = 0;
	json_object *object;
	int r = json_get(row, "times", json_type_object, &object);

	if (r < 0)
		return r == -ENOENT;
	if (!get_optional(object, "clock_id", INT32_MAX, &clock_id) ||
	    !get_optional(object, "path_hash", UINT32_MAX, &hash))
		return false;
	ret->clock = (uint32_t)(clock_id + 1);
	ret->path_hash = (uint32_t)hash;
	return get_time(object, "first", &ret->first) && get_time(object, "last", &ret->last) &&
	       ret->first <= ret->last && json_get_bool(object, "untimed", &ret->untimed) >= 0 &&
	       json_get_bool(object, "sole", &ret->sole) >= 0;
}

int ledger_row_from_json(json_object *object, struct ledger_row *ret)
{
	*ret = (struct ledger_row){};
	if (json_get_u64(object, "event", &ret->event_id) < 0 || !get_boot(object, &ret->boot) ||
	    !json_get_file(object, &ret->file, &ret->ctime_ns) ||
	    !get_number(object, "records", UINT64_C(1) << 40, &ret->records) || ret->records == 0 ||
	    !get_time(object, "first_ns", &ret->first_ns) || !get_time(object, "last_ns", &ret->last_ns) ||
	    !get_first_record(object, &ret->first_record) || !get_result(object, &ret->result) ||
	    !get_times(object, &ret->times) ||
	    !get_optional(object, "last_event", UINT64_MAX, &ret->last_event_id))
		return -EBADMSG;
	ret->last_event_id = MAX(ret->last_event_id, ret->event_id);
	return 0;
}

int ledger_span_from_json(json_object *object, struct ledger_span *ret)
{
	if (!get_boot(object, &ret->boot) || !get_time(object, "from_ns", &ret->from_ns) ||
	    !get_time(object, "to_ns", &ret->to_ns) || json_get_bool(object, "complete", &ret->complete) < 0)
		return -EBADMSG;
	return 0;
}
