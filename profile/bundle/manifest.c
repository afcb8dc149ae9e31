/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/bundle/manifest.h"

#include "lib/array.h"
#include "lib/text.h"

#define FORMAT_NAME "buildidctl-bundle"

int manifest_add(struct manifest *manifest, const char *name)
{
	struct manifest_recording *recording;

	if (!name[0] || name[0] == '.' || strchr(name, '/') || strlen(name) > NAME_MAX)
		return -EINVAL;
	for (size_t i = 0; i < manifest->n_recordings; i++)
		if (streq(manifest->recordings[i].name, name))
			return -EEXIST;
	if (manifest->n_recordings == BUNDLE_MAX_RECORDINGS)
		return -E2BIG;
	if (!ARRAY_RESERVE(manifest->recordings, manifest->recordings_room, manifest->n_recordings + 1))
		return -ENOMEM;
	recording = &manifest->recordings[manifest->n_recordings++];
	*recording = (struct manifest_recording){};
	snprintf(recording->name, sizeof(recording->name), "%s", name);
	return 0;
}

json_object *manifest_to_json(const struct manifest *manifest)
{
	json_object *object = json_new_object(), *recordings;

	json_set_string(object, "format", FORMAT_NAME);
	json_set_u64(object, "version", BUNDLE_VERSION);
	recordings = json_set_array(object, "recordings");
	for (size_t i = 0; i < manifest->n_recordings; i++) {
		const struct manifest_recording *recording = &manifest->recordings[i];
		json_object *row = json_append_object(recordings);

		json_set_text(row, "name", recording->name);
		json_set_bool(row, "stack_memory", recording->has_stack_memory);
		json_set_string(row, "needs_perf", recording->needs_perf);
	}
	return object;
}

int manifest_from_json(json_object *object, struct manifest *ret)
{
	json_object *recordings;
	const char *format;
	uint64_t version;

	if (json_get_string(object, "format", &format) < 0 || !streq(format, FORMAT_NAME))
		return -ENOMSG;
	if (json_get_u64(object, "version", &version) < 0 || version == 0)
		return -EBADMSG;
	if (version > BUNDLE_VERSION)
		return -EPROTONOSUPPORT;
	if (json_get(object, "recordings", json_type_array, &recordings) < 0)
		return -EBADMSG;

	for (size_t i = 0; i < json_object_array_length(recordings); i++) {
		_cleanup_free_ char *name = NULL;
		const char *escaped;

		if (json_get_string(json_object_array_get_idx(recordings, i), "name", &escaped) < 0 ||
		    !(name = text_unescape(escaped)) || manifest_add(ret, name) < 0)
			return -EBADMSG;
	}
	return ret->n_recordings > 0 ? 0 : -EBADMSG;
}

void manifest_done(struct manifest *manifest)
{
	free(manifest->recordings);
}
