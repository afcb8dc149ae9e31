/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/descriptor-store.h"

#include <fcntl.h>
#include <stdbool.h>
#include <systemd/sd-daemon.h>

#include "lib/log.h"

#define NAME_SIZE 128

struct inherited_fds inherited_fds_get(void)
{
	struct inherited_fds inherited = {};
	int r = sd_listen_fds_with_names(true, &inherited.names);

	if (r < 0)
		log_warning_errno(r, "Cannot take the descriptors from systemd: %m");
	inherited.count = MAX(r, 0);
	return inherited;
}

void inherited_fds_done(struct inherited_fds *inherited)
{
	for (int i = 0; i < inherited->count; i++) {
		close(SD_LISTEN_FDS_START + i);
		free(inherited->names[i]);
	}
	free(inherited->names);
}

static int duplicate(int index)
{
	return fcntl(SD_LISTEN_FDS_START + index, F_DUPFD_CLOEXEC, SD_LISTEN_FDS_START);
}

int inherited_fds_take_socket(const struct inherited_fds *inherited)
{
	for (int i = 0; i < inherited->count; i++)
		if (sd_is_socket_unix(SD_LISTEN_FDS_START + i, SOCK_STREAM, true, NULL, 0) > 0)
			return duplicate(i);
	return -1;
}

static const char *name_of(const struct descriptor_set *set, size_t index, char buffer[static NAME_SIZE])
{
	snprintf(buffer, NAME_SIZE, "%s-%s-%zu", set->family, set->layout, index);
	return buffer;
}

static bool is_of_family(const char *name, const struct descriptor_set *set)
{
	size_t length = strlen(set->family);

	return strncmp(name, set->family, length) == 0 && name[length] == '-';
}

size_t descriptor_store_take(const struct inherited_fds *inherited, const struct descriptor_set *set)
{
	size_t stored = 0;

	for (size_t index = 0; index < set->count; index++) {
		char name[NAME_SIZE];

		name_of(set, index, name);
		set->fds[index] = -1;
		for (int i = 0; i < inherited->count && set->fds[index] < 0; i++)
			if (streq(inherited->names[i], name))
				set->fds[index] = duplicate(i);
	}
	for (int i = 0; i < inherited->count; i++)
		stored += is_of_family(inherited->names[i], set);
	return stored;
}

void descriptor_store_clear(const struct inherited_fds *inherited, const struct descriptor_set *set)
{
	for (size_t index = 0; index < set->count; index++)
		closep(&(int){TAKE_FD(set->fds[index])});
	for (int i = 0; i < inherited->count; i++)
		if (is_of_family(inherited->names[i], set))
			sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", inherited->names[i]);
}

int descriptor_store_put(const struct descriptor_set *set)
{
	for (size_t index = 0; index < set->count; index++) {
		char name[NAME_SIZE], message[2 * NAME_SIZE];
		int r;

		if (set->fds[index] < 0)
			continue;
		/* systemd would take a map that it cannot poll for one that has hung up. */
		snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s",
		         name_of(set, index, name));
		r = sd_pid_notify_with_fds(0, false, message, &set->fds[index], 1);
		if (r < 0)
			return r;
	}
	return 0;
}
