/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/labels/owner.h"

#include "daemon/labels/pod-names.h"

/* Each name is NULL or points into `room`. */
struct owner {
	const char *unit, *container, *machine, *pod_uid, *pod_namespace, *pod_name;
	struct {
		char unit[CGROUP_NAME_SIZE];
		char container[CONTAINER_ID_LENGTH + 1];
		char machine[CGROUP_NAME_SIZE];
		char pod_uid[POD_UID_SIZE];
		struct pod pod;
	} room;
};

static void find_owner(const char *path, struct owner *ret)
{
	bool named;

	ret->unit = cgroup_unit(path, ret->room.unit);
	ret->container = cgroup_container(path, ret->room.container);
	ret->machine = cgroup_machine(path, ret->room.machine);
	ret->pod_uid = cgroup_pod_uid(path, ret->room.pod_uid);
	named = ret->pod_uid && pod_names_get(ret->pod_uid, &ret->room.pod);
	ret->pod_namespace = named ? ret->room.pod.namespace : NULL;
	ret->pod_name = named ? ret->room.pod.name : NULL;
}

void owner_set_json(json_object *row, const char *cgroup_path)
{
	struct owner owner;

	find_owner(cgroup_path, &owner);
	json_set_text(row, "unit", owner.unit);
	json_set_text(row, "container", owner.container);
	json_set_text(row, "machine", owner.machine);
	json_set_text(row, "pod_namespace", owner.pod_namespace);
	json_set_text(row, "pod_name", owner.pod_name);
	json_set_text(row, "pod_uid", owner.pod_uid);
}

void owner_add_fields(struct entry *entry, const char *cgroup_path)
{
	struct owner owner;

	find_owner(cgroup_path, &owner);
	entry_add(entry, "BUILDID_CGROUP", cgroup_path);
	entry_add(entry, "BUILDID_UNIT", owner.unit);
	entry_add(entry, "BUILDID_CONTAINER", owner.container);
	entry_add(entry, "BUILDID_MACHINE", owner.machine);
	entry_add(entry, "BUILDID_POD_NAMESPACE", owner.pod_namespace);
	entry_add(entry, "BUILDID_POD_NAME", owner.pod_name);
	entry_add(entry, "BUILDID_POD_UID", owner.pod_uid);
}

const char *owner_phrase(const char *cgroup_path, char buffer[OWNER_PHRASE_SIZE])
{
	struct owner owner;

	find_owner(cgroup_path, &owner);
	if (owner.pod_name)
		snprintf(buffer, OWNER_PHRASE_SIZE, " in pod %s/%s", owner.pod_namespace, owner.pod_name);
	else if (owner.container)
		snprintf(buffer, OWNER_PHRASE_SIZE, " in container %.12s", owner.container);
	else if (owner.machine)
		snprintf(buffer, OWNER_PHRASE_SIZE, " in machine %s", owner.machine);
	else
		buffer[0] = '\0';
	return buffer;
}

static bool pod_matches(const struct pod *pod, const char *wanted)
{
	size_t length = strlen(pod->namespace);

	if (strncmp(wanted, pod->namespace, length) != 0 || wanted[length] != '/')
		return streq(wanted, pod->name);
	return wanted[length + 1] == '\0' || streq(wanted + length + 1, pod->name);
}

bool owner_matches(const char *cgroup_path, const char *wanted)
{
	char uid[POD_UID_SIZE];
	struct pod pod;

	if (cgroup_matches(cgroup_path, wanted))
		return true;
	return cgroup_pod_uid(cgroup_path, uid) && pod_names_get(uid, &pod) && pod_matches(&pod, wanted);
}
