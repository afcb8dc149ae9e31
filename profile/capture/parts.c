/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/parts.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "lib/log.h"
#include "profile/capture/perf-output.h"

int parts_watch(struct parts *parts, const char *output)
{
	const char *slash = strrchr(output, '/');
	_cleanup_free_ char *directory = slash ? strndup(output, (size_t)(slash - output) + 1) : strdup(".");

	if (!directory)
		return log_oom();
	*parts = (struct parts){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
	                        .output = output,
	                        .name = slash ? slash + 1 : output};
	if (parts->fd < 0 || inotify_add_watch(parts->fd, directory, IN_MOVE | IN_DELETE | IN_CREATE) < 0)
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

enum part_news parts_next(struct parts *parts, char ret[static PATH_MAX])
{
	const struct inotify_event *event;
	size_t length;

	if (parts->fd < 0)
		return PART_NO_NEWS;
	length = strlen(parts->name);
	while ((event = next_event(parts))) {
		if (event->mask & IN_Q_OVERFLOW)
			log_warning(
				"Some of perf's files were missed. Run 'buildidctl fix --cache' on them.");
		if (event->len == 0 || strncmp(event->name, parts->name, length) != 0 ||
		    snprintf(ret, PATH_MAX, "%s%s", parts->output, event->name + length) >= PATH_MAX)
			continue;
		if (event->mask & IN_DELETE)
			return PART_REMOVED;
		if ((event->mask & IN_MOVED_FROM) && event->name[length] == '\0')
			parts->cookie = event->cookie;
		/* perf moves the file of an earlier run to OUTPUT.old. */
		if ((event->mask & IN_MOVED_TO) && event->cookie == parts->cookie &&
		    !streq(event->name + length, MOVED_OUTPUT_SUFFIX))
			return PART_CLOSED;
	}
	return PART_NO_NEWS;
}

int parts_open_current(const struct parts *parts)
{
	_cleanup_close_ int fd = open(parts->output, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	int unread = 0;

	/* With news it might be a later one. */
	return fd < 0 || ioctl(parts->fd, FIONREAD, &unread) < 0 || unread > 0 ? -1 : TAKE_FD(fd);
}
