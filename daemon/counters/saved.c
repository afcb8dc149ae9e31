/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/saved.h"

#include <bpf/bpf.h>

#include "daemon/labels/cgroup-path.h"
#include "lib/log.h"

static const uint32_t only_key;

static int create_map(enum bpf_map_type type, const char *name, size_t key_size, size_t value_size,
                      uint64_t entries, int *ret)
{
	LIBBPF_OPTS(bpf_map_create_opts, options,
	            .map_flags = type == BPF_MAP_TYPE_HASH ? BPF_F_NO_PREALLOC : 0);

	*ret = bpf_map_create(type, name, key_size, value_size, entries, &options);
	return *ret < 0 ? log_error_errno(*ret, "Cannot create the BPF map %s: %m", name) : 0;
}

int saved_create(struct saved *saved, uint64_t max_events, uint64_t max_files)
{
	int r = create_map(BPF_MAP_TYPE_ARRAY, "saved_state", sizeof(only_key), sizeof(saved->state), 1,
	                   &saved->fds[FD_SAVED_STATE]);

	if (r == 0)
		r = create_map(BPF_MAP_TYPE_HASH, "saved_events", sizeof(uint64_t),
		               sizeof(struct saved_event), max_events, &saved->fds[FD_SAVED_EVENTS]);
	if (r == 0)
		r = create_map(BPF_MAP_TYPE_HASH, "saved_sightings", sizeof(struct sighting_key),
		               sizeof(struct saved_sighting), max_files, &saved->fds[FD_SAVED_SIGHTINGS]);
	return r;
}

int saved_get_state(struct saved *saved)
{
	return bpf_map_lookup_elem(saved->fds[FD_SAVED_STATE], &only_key, &saved->state);
}

void saved_put_state(const struct saved *saved)
{
	bpf_map_update_elem(saved->fds[FD_SAVED_STATE], &only_key, &saved->state, BPF_ANY);
}

void saved_put_event(const struct saved *saved, uint64_t id, const struct saved_event *event)
{
	bpf_map_update_elem(saved->fds[FD_SAVED_EVENTS], &id, event, BPF_ANY);
}

void saved_put_note(const struct saved *saved, const struct sighting_note *note)
{
	size_t size = offsetof(struct sighting_note, path) + strlen(note->path);
	struct saved_sighting kept = {};

	memcpy(kept.note, note, MIN(size, sizeof(kept.note)));
	if (size >= sizeof(kept.note))
		memcpy(kept.note + sizeof(kept.note) - sizeof("..."), "...", sizeof("..."));
	bpf_map_update_elem(saved->fds[FD_SAVED_SIGHTINGS], &note->key, &kept, BPF_ANY);
}

void saved_update_sighting(const struct saved *saved, const struct sighting *sighting)
{
	struct saved_sighting kept;

	if (bpf_map_lookup_elem(saved->fds[FD_SAVED_SIGHTINGS], &sighting->key, &kept) < 0)
		return;
	kept.heritage = sighting->heritage;
	kept.result = sighting->result;
	bpf_map_update_elem(saved->fds[FD_SAVED_SIGHTINGS], &sighting->key, &kept, BPF_ANY);
}

void saved_sighting_note(const struct saved_sighting *kept, struct sighting_note *ret)
{
	*ret = (struct sighting_note){};
	memcpy(ret, kept->note, sizeof(kept->note));
}

void saved_name_cgroup(const struct saved *saved, struct cgroup *cgroup)
{
	struct cgroup_names names;

	if (!cgroup->path && bpf_map_lookup_elem(saved->fds[FD_CGROUPS], &cgroup->id, &names) == 0)
		cgroup->path = cgroup_path_from_names(&names);
}
