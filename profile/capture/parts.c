/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/parts.h"

#include "lib/log.h"

int parts_watch(struct parts *parts, const char *output)
{
	const char *slash = strrchr(output, '/');
	_cleanup_free_ char *directory = slash ? strndup(output, (size_t)(slash - output) + 1) : strdup(".");

	if (!directory)
		return log_oom();
	*parts = (struct parts){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
	                        .output = output,
	                        .name = slash ? slash + 1 : output};
	if (parts->fd < 0 || inotify_add_watch(parts->fd, directory, IN_MOVE) < 0)
		return log_error_errno(errno, "Cannot watch %s for perf's files: %m", directory);
	return 0;
}

static const struct inotify_event *next_event(struct parts *parts)
{
	const struct inotify_event *event;

	if (parts->offset == parts->size) {
		ssize_t size = read(parts->fd, parts->events, sizeof(parts->events));

		if (size <= 0)
			return NULL;
		parts->offset = 0;
		parts->size = (size_t)size;
	}
	event = (const struct inotify_event *)(parts->events + parts->offset);
	parts->offset += sizeof(*event) + event->len;
	return event;
}

int parts_next(struct parts *parts, char ret[static PATH_MAX])
{
	const struct inotify_event *event;
	size_t length;

	if (parts->fd < 0)
		return 0;
	length = strlen(parts->name);
	while ((event = next_event(parts))) {
		if (event->mask & IN_Q_OVERFLOW)
			log_warning(
				"Some of perf's files were missed. Run 'buildidctl fix --cache' on them.");
		if (event->len == 0 || strncmp(event->name, parts->name, length) != 0)
			continue;
		if ((event->mask & IN_MOVED_FROM) && event->name[length] == '\0')
			parts->cookie = event->cookie;
		/* perf moves the file of an earlier run to OUTPUT.old. */
		if ((event->mask & IN_MOVED_TO) && event->cookie == parts->cookie &&
		    !streq(event->name + length, ".old") &&
		    snprintf(ret, PATH_MAX, "%s%s", parts->output, event->name + length) < PATH_MAX)
			return 1;
	}
	return 0;
}
