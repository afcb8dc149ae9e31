/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/journal-entry.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "lib/log.h"
#include "lib/text.h"
#include "lib/varlink/address.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

/* With its prefix, a line must fit in the one page that a writable pipe is sure to take. */
#define LINE_SIZE (PIPE_BUF - 128)

static bool stderr_is_journal;

/* No value holds a newline, so the native protocol's FIELD=value lines are all that it takes. */
static void append(struct entry *entry, const char *field, const char *value,
                   size_t (*escape)(char *out, size_t size, const char *raw))
{
	char *start;

	if (sizeof(entry->data) - entry->size < strlen(field) + sizeof("=\n"))
		return;
	start = stpcpy(stpcpy(entry->data + entry->size, field), "=");
	entry->size = (size_t)(start - entry->data);
	entry->size += escape(start, MIN(sizeof(entry->data) - entry->size - 1, ENTRY_TEXT_SIZE), value);
	entry->data[entry->size++] = '\n';
}

void entry_add(struct entry *entry, const char *field, const char *value)
{
	if (value)
		append(entry, field, value, text_escape_into);
}

void entry_add_u64(struct entry *entry, const char *field, uint64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, value);
	entry_add(entry, field, digits);
}

void entry_begin(struct entry *entry, int priority, const char *message_id)
{
	entry->size = 0;
	entry->priority = priority;
	entry_add_u64(entry, "PRIORITY", (uint64_t)priority);
	entry_add(entry, "SYSLOG_IDENTIFIER", "buildid-statd");
	entry_add(entry, "MESSAGE_ID", message_id);
}

static bool transmit(const struct entry *entry)
{
	static int fd = -1;
	struct sockaddr_un address;

	if (fd < 0)
		fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || unix_address(JOURNAL_SOCKET, &address) < 0)
		return false;
	if (sendto(fd, entry->data, entry->size, MSG_NOSIGNAL, (struct sockaddr *)&address,
	           sizeof(address)) >= 0)
		return true;
	/* On a host with no journal, standard error is the log. */
	return !stderr_is_journal && errno == ENOENT;
}

/* In a container, standard error is a pipe whose reader may stall. Returns false if it has no room. */
static bool print_if_room(int priority, const char *message)
{
	char line[LINE_SIZE];

	if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 0)
		return false;
	text_sanitize_into(line, sizeof(line), message);
	log_to_stderr(priority, line);
	return true;
}

bool entry_send(struct entry *entry, const char *format, ...)
{
	char raw[8192], message[ENTRY_TEXT_SIZE];
	bool printed = true;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	append(entry, "MESSAGE", raw, text_escape_into);
	if (!stderr_is_journal) {
		text_escape_into(message, sizeof(message), raw);
		printed = print_if_room(entry->priority, message);
	}
	return transmit(entry) && printed;
}

static void log_to_journal(int priority, const char *message)
{
	struct entry entry;

	entry_begin(&entry, priority, NULL);
	append(&entry, "MESSAGE", message, text_sanitize_into);
	transmit(&entry);
}

static void log_to_stream(int priority, const char *message)
{
	print_if_room(priority, message);
}

void entry_take_over_log(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char identity[48];
	struct stat status;

	log_set_sink(log_to_stream);
	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	stderr_is_journal = streq(stream, identity);
	if (stderr_is_journal)
		log_set_sink(log_to_journal);
}
