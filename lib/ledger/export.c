/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/ledger/export.h"

#include <inttypes.h>

#include "include/protocol.h"
#include "lib/log.h"
#include "lib/varlink/query.h"

#define FORMAT_NAME "buildid-ledger"
#define FORMAT_VERSION 1
#define MAX_LINE 4096

struct reader {
	FILE *in;
	uint64_t line;
};

struct writer {
	FILE *out;
	const char *kind;
	uint64_t rows;
};

static int write_row(json_object *row, void *userdata)
{
	struct writer *writer = userdata;

	fprintf(writer->out, "{\"%s\":%s}\n", writer->kind, json_format(row));
	writer->rows++;
	return 0;
}

int export_write(struct varlink_client *daemon, FILE *out)
{
	struct writer writer = {.out = out, .kind = "sighting"};
	int r;

	fprintf(out, "{\"format\":\"" FORMAT_NAME "\",\"version\":%d}\n", FORMAT_VERSION);
	r = daemon_list(daemon, LEDGER_INTERFACE ".ListSightings", NULL, "sightings", write_row, &writer);
	if (r < 0)
		return r;
	/* Last, so that they tell of any sighting that was removed meanwhile. */
	writer.kind = "span";
	r = daemon_list(daemon, LEDGER_INTERFACE ".ListSpans", NULL, "spans", write_row, &writer);
	if (r < 0)
		return r;
	fprintf(out, "{\"rows\":%" PRIu64 "}\n", writer.rows);
	return 0;
}

/* An editor or a mail program may add a byte order mark and blank lines. */
static bool next_line(struct reader *reader, char line[MAX_LINE], const char **ret)
{
	do {
		reader->line++;
		if (!fgets(line, MAX_LINE, reader->in))
			return false;
		*ret = line;
		if (reader->line == 1)
			*ret += byte_order_mark_length(line);
		*ret += strspn(*ret, " \t\r");
	} while (**ret == '\n' || (**ret == '\0' && feof(reader->in)));
	return true;
}

/* Gives NULL at the end, and for a line that is too long or is no JSON object. */
static json_object *read_line(struct reader *reader)
{
	_cleanup_json_ json_object *object = NULL;
	char line[MAX_LINE];
	const char *text;

	if (!next_line(reader, line, &text) || (!strchr(text, '\n') && !feof(reader->in)))
		return NULL;
	object = json_tokener_parse(text);
	return json_object_is_type(object, json_type_object) ? TAKE_PTR(object) : NULL;
}

static bool is_at_end(struct reader *reader)
{
	char line[MAX_LINE];
	const char *text;

	return !next_line(reader, line, &text);
}

static int read_header(struct reader *reader, const char *name)
{
	_cleanup_json_ json_object *header = read_line(reader);
	const char *format;
	uint64_t version;

	if (ferror(reader->in))
		return log_error_errno(errno, "Cannot read %s: %m", name);
	if (json_get_string(header, "format", &format) < 0 || !streq(format, FORMAT_NAME) ||
	    json_get_u64(header, "version", &version) < 0)
		return log_error_errno(
			EBADMSG,
			"%s was not written by 'buildidctl ledger export', or is no longer plain UTF-8",
			name);
	if (version != FORMAT_VERSION)
		return log_error_errno(EPROTONOSUPPORT,
		                       "%s has format version %" PRIu64 ", and this release reads version %d",
		                       name, version, FORMAT_VERSION);
	return 0;
}

/* A ledger that lacks a row could make another row look certain, so the file must be whole. */
int export_read(FILE *in, const char *name, struct excerpt *excerpt)
{
	struct reader reader = {.in = in};
	int r = read_header(&reader, name);

	for (uint64_t rows = 0; r >= 0; rows++) {
		_cleanup_json_ json_object *line = read_line(&reader);
		uint64_t promised;
		json_object *row;

		if (ferror(in))
			return log_error_errno(errno, "Cannot read %s: %m", name);
		if (!line && feof(in))
			return log_error_errno(EBADMSG, "%s is cut short at line %" PRIu64, name,
			                       reader.line);
		if (json_get_u64(line, "rows", &promised) >= 0) {
			if (promised != rows)
				return log_error_errno(EBADMSG,
				                       "%s has %" PRIu64 " rows and should have %" PRIu64,
				                       name, rows, promised);
			return is_at_end(&reader)
			               ? 0
			               : log_error_errno(EBADMSG, "%s goes on after its end", name);
		}

		if (json_get(line, "sighting", json_type_object, &row) >= 0)
			r = excerpt_add_row(excerpt, row);
		else if (json_get(line, "span", json_type_object, &row) >= 0)
			r = excerpt_add_span(excerpt, row);
		else
			r = -EBADMSG;
		if (r == -ENOMEM)
			return log_oom();
		if (r < 0)
			return log_error_errno(r, "%s: line %" PRIu64 " is malformed", name, reader.line);
	}
	return r;
}
