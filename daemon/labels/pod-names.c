/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/pod-names.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <sys/inotify.h>

#include "lib/log.h"
#include "lib/thread.h"

#define NEW_ENTRIES (IN_CREATE | IN_MOVED_TO | IN_ONLYDIR)

DEFINE_CLEANUP(DIR *, closedir)

/* The lock is never held during a system call on the directory. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pod_table pods = POD_TABLE_INIT(pods);

static void scan(const char *path)
{
	_cleanup_(closedirp) DIR *directory = opendir(path);
	struct dirent *entry;

	if (!directory) {
		log_debug_errno(errno, "Cannot list the pods in %s: %m", path);
		return;
	}
	while ((entry = readdir(directory))) {
		struct pod pod;
		int r;

		if (!pod_from_log_directory(entry->d_name, &pod))
			continue;
		pthread_mutex_lock(&lock);
		r = pod_table_put(&pods, &pod);
		pthread_mutex_unlock(&lock);
		if (r < 0)
			log_debug_errno(r, "Cannot keep the name of the pod %s: %m", entry->d_name);
	}
}

/* The kubelet makes a pod's directory before it starts any of its processes, so the name is there in time. */
static void *follow(void *path)
{
	_cleanup_close_ int fd = inotify_init1(IN_CLOEXEC);
	char copy[PATH_MAX], events[4096];
	const char *parent;

	snprintf(copy, sizeof(copy), "%s", (const char *)path);
	parent = dirname(copy);
	if (fd < 0) {
		log_warning_errno(errno, "Cannot watch %s, so new pods will have no names: %m",
		                  (const char *)path);
		scan(path);
		return NULL;
	}
	do {
		/* The parent tells when the directory appears. To watch a directory again changes nothing. */
		if (inotify_add_watch(fd, parent, NEW_ENTRIES) < 0)
			log_debug_errno(errno, "Cannot watch %s: %m", parent);
		if (inotify_add_watch(fd, path, NEW_ENTRIES) < 0 && errno != ENOENT)
			log_warning_errno(errno, "Cannot watch %s, so new pods will have no names: %m",
			                  (const char *)path);
		scan(path);
	} while (read(fd, events, sizeof(events)) > 0 || errno == EINTR);
	log_warning_errno(errno, "Cannot follow %s any longer: %m", (const char *)path);
	return NULL;
}

void pod_names_follow(const char *directory)
{
	pthread_t thread;
	int r;

	r = thread_start(&thread, follow, (void *)directory);
	if (r == 0)
		pthread_detach(thread);
	else
		log_warning_errno(r, "Cannot start a thread, so pods will have no names: %m");
}

bool pod_names_get(const char *uid, struct pod *ret)
{
	const struct pod *pod;

	pthread_mutex_lock(&lock);
	pod = pod_table_get(&pods, uid);
	if (pod)
		*ret = *pod;
	pthread_mutex_unlock(&lock);
	return pod;
}
