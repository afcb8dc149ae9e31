/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/cgroup-path.h"

#include "lib/macro.h"
#include "lib/text.h"

/* The UID of a static pod is a hash, with no dashes. */
#define STATIC_POD_UID_LENGTH 32

char *cgroup_path_from_names(const struct cgroup_names *names)
{
	size_t end = MIN(names->size, sizeof(names->names));
	char path[sizeof("...") + CGROUP_NAMES_SIZE + 1];
	char *out = stpcpy(path, names->whole ? "" : "...");

	if (end == 0)
		return names->whole ? strdup("/") : NULL;
	while (end > 0) {
		const char *before = memrchr(names->names, '\0', end - 1);
		size_t start = before ? (size_t)(before - names->names) + 1 : 0;

		*out++ = '/';
		out = mempcpy(out, names->names + start, end - 1 - start);
		end = start;
	}
	*out = '\0';
	return strdup(path);
}

/* Copies the next name on the path and steps past it. Returns false at the end. */
static bool next_name(const char **path, char name[CGROUP_NAME_SIZE])
{
	size_t length;

	if (!*path)
		return false;
	*path += strspn(*path, "/");
	length = strcspn(*path, "/");
	snprintf(name, CGROUP_NAME_SIZE, "%.*s", (int)length, *path);
	*path += length;
	return length > 0;
}

/* If something stands between `prefix` and `suffix` in `name`, copies that and returns true. */
static bool take_middle(const char *name, const char *prefix, const char *suffix, char ret[CGROUP_NAME_SIZE])
{
	size_t length = strlen(name), before = strlen(prefix), after = strlen(suffix);

	if (length <= before + after || strncmp(name, prefix, before) != 0 ||
	    !streq(name + length - after, suffix))
		return false;
	snprintf(ret, CGROUP_NAME_SIZE, "%.*s", (int)(length - before - after), name + before);
	return true;
}

static bool is_unit(const char *name)
{
	static const char *const suffixes[] = {".service", ".scope", ".socket", ".mount", ".swap"};
	char stem[CGROUP_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (take_middle(name, "", suffixes[i], stem))
			return true;
	return false;
}

const char *cgroup_unit(const char *path, char buffer[CGROUP_NAME_SIZE])
{
	char name[CGROUP_NAME_SIZE];
	const char *unit = NULL;

	while (next_name(&path, name))
		if (is_unit(name))
			unit = memcpy(buffer, name, sizeof(name));
	return unit;
}

/* Docker, containerd, CRI-O and Podman each decorate the ID in their own way, but all use 64 hex digits. */
static const char *find_container_id(const char *name)
{
	while (*name) {
		size_t digits = strspn(name, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			return name;
		name += digits ?: 1;
	}
	return NULL;
}

/* Podman's pods have IDs like its containers': "machine-libpod_pod_ID.slice", or "libpod_parent/ID". */
static bool is_podman_pod(const char *parent, const char *name)
{
	return strstr(name, "libpod_pod_") ||
	       (streq(parent, "libpod_parent") && strlen(name) == CONTAINER_ID_LENGTH);
}

const char *cgroup_container(const char *path, char buffer[CONTAINER_ID_LENGTH + 1])
{
	char parent[CGROUP_NAME_SIZE] = "", name[CGROUP_NAME_SIZE];
	const char *container = NULL;

	for (; next_name(&path, name); memcpy(parent, name, sizeof(name))) {
		const char *id = find_container_id(name);

		/* conmon watches a container from outside, in a cgroup that is named after the container. */
		if (!id || strstr(name, "conmon-") || is_podman_pod(parent, name))
			continue;
		snprintf(buffer, CONTAINER_ID_LENGTH + 1, "%.*s", CONTAINER_ID_LENGTH, id);
		container = buffer;
	}
	return container;
}

/* LXC 4 and later use "lxc.payload.NAME". Older versions and Proxmox put NAME in a directory. */
static bool take_lxc_name(const char *parent, const char *name, char ret[CGROUP_NAME_SIZE])
{
	if (streq(parent, "lxc") || streq(parent, "lxc.payload"))
		return take_middle(name, "", "", ret);
	return take_middle(name, "lxc.payload.", "", ret);
}

/* systemd-nspawn runs the machine in "payload" below its unit, and itself beside that. */
static bool take_nspawn_name(const char *unit, const char *name, char ret[CGROUP_NAME_SIZE])
{
	_cleanup_free_ char *unescaped = NULL;

	if (!streq(name, "payload"))
		return false;
	if (take_middle(unit, "systemd-nspawn@", ".service", ret))
		return true;
	if (!take_middle(unit, "machine-", ".scope", ret) && !take_middle(unit, "", ".scope", ret))
		return false;
	unescaped = text_unescape(ret);
	if (unescaped)
		snprintf(ret, CGROUP_NAME_SIZE, "%s", unescaped);
	return true;
}

const char *cgroup_machine(const char *path, char buffer[CGROUP_NAME_SIZE])
{
	char parent[CGROUP_NAME_SIZE] = "", name[CGROUP_NAME_SIZE];
	const char *machine = NULL;

	for (; next_name(&path, name); memcpy(parent, name, sizeof(name)))
		if (take_lxc_name(parent, name, buffer) || take_nspawn_name(parent, name, buffer))
			machine = buffer;
	return machine;
}

/* The kubelet names a pod's cgroup "podUID", or under systemd "kubepods-CLASS-podUID.slice" with _ for -. */
static bool take_pod_uid(const char *name, char ret[POD_UID_SIZE])
{
	const char *uid = strstr(name, "-pod");
	size_t length;

	if (uid)
		uid += strlen("-pod");
	else if (strncmp(name, "pod", strlen("pod")) == 0)
		uid = name + strlen("pod");
	else
		return false;

	length = strspn(uid, "0123456789abcdef-_");
	if (length != POD_UID_SIZE - 1 && length != STATIC_POD_UID_LENGTH)
		return false;
	snprintf(ret, POD_UID_SIZE, "%.*s", (int)length, uid);
	for (char *dash = strchr(ret, '_'); dash; dash = strchr(dash, '_'))
		*dash = '-';
	return true;
}

const char *cgroup_pod_uid(const char *path, char buffer[POD_UID_SIZE])
{
	char name[CGROUP_NAME_SIZE];
	bool below_kubepods = false;

	while (next_name(&path, name)) {
		/* Users name their own cgroups, and must not pass for a pod. */
		if (streq(name, "user.slice"))
			return NULL;
		below_kubepods = below_kubepods || strstr(name, "kubepods");
		if (below_kubepods && take_pod_uid(name, buffer))
			return buffer;
	}
	return NULL;
}

static bool is_at_or_below(const char *path, const char *top)
{
	size_t length = strlen(top);

	while (length > 0 && top[length - 1] == '/')
		length--;
	return strncmp(path, top, length) == 0 &&
	       (length == 0 || path[length] == '/' || path[length] == '\0');
}

bool cgroup_matches(const char *path, const char *wanted)
{
	char name[CGROUP_NAME_SIZE];

	if (!path || !*wanted)
		return false;
	if (wanted[0] == '/')
		return is_at_or_below(path, wanted);
	if (cgroup_container(path, name) && strncmp(name, wanted, strlen(wanted)) == 0)
		return true;
	if (cgroup_machine(path, name) && streq(name, wanted))
		return true;
	if (cgroup_pod_uid(path, name) && streq(name, wanted))
		return true;
	while (next_name(&path, name))
		if (streq(name, wanted))
			return true;
	return false;
}

/*
 * Each line is "ID:CONTROLLERS:PATH", and version 2 has the ID 0. Its line appears once anyone has mounted
 * it, even if nothing is ever moved out of its root.
 */
bool cgroup_is_v1_only(const char *lines)
{
	bool has_v1 = false, has_v2 = false, placed_in_v1 = false, placed_in_v2 = false;

	for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
		bool placed;

		length = strcspn(lines, "\n");
		placed = length > 0 && lines[length - 1] != '/';
		if (strncmp(lines, "0::", strlen("0::")) == 0) {
			has_v2 = true;
			placed_in_v2 = placed;
		} else if (length > 0) {
			has_v1 = true;
			placed_in_v1 = placed_in_v1 || placed;
		}
	}
	return has_v2 ? placed_in_v1 && !placed_in_v2 : has_v1;
}
