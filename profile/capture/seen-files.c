/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/seen-files.h"

#include <assert.h>
#include <fcntl.h>

#include "lib/fileid/filesystem.h"
#include "lib/log.h"

#define MAX_FILES (1 << 18)
#define MAX_IDLE_FILES 4096
/* For one file. More than this wait only if its mount hangs. */
#define MAX_WAITING 8192

STAILQ_HEAD(sightings, sighting);

/* Sightings that follow each other and agree. */
struct sighting_span {
	bool open;
	uint32_t slot;
	uint64_t from, until, epoch;
	struct seen_version *version;
};

struct seen_file_key {
	struct file_id id;
	uint64_t path;
};

/* One identity at one path. Its sightings are looked at in their order, by one job at a time. */
struct seen_file {
	struct seen_file_key key;
	struct seen_files *seen;
	size_t references;
	struct sighting_span proven, unproven;
	uint32_t unreachable_slot;
	bool remote;

	struct sightings waiting;
	size_t n_waiting;
	struct seen_version *known_version;

	/* The job's, while `busy`. */
	bool busy;
	struct lane_job job;
	struct sightings batch;
	size_t n_looked;
	struct look known; /* what the last look found */
	int fd;            /* of the last sighting that the job has looked at, or -1 */
	char path[];
};

static hashval_t hash_file(const void *key)
{
	return hash_bytes(key, sizeof(struct seen_file_key), 0);
}

static int equal_files(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct seen_file_key)) == 0;
}

static struct capture_context *context_of(const struct seen_file *file)
{
	return file->seen->versions.context;
}

static void span_close(struct seen_file *file, struct sighting_span *span)
{
	index_retire(&context_of(file)->index, &span->slot, span->until);
	version_unref(span->version, span->until);
	*span = (struct sighting_span){};
}

struct index_entry sighting_entry(const struct sighting *sighting)
{
	return (struct index_entry){
		.path = sighting->file->key.path,
		.serial = version_serial(sighting->version),
		.sighting.file = sighting->file->key.id,
		.sighting.start = sighting->start,
		.sighting.end = sighting->end,
		.sighting.proven = sighting->proven,
	};
}

/* A steady version that is there at two times was there in between, whatever we have missed. */
static void note_in_span(struct seen_file *file, const struct sighting *sighting, bool steady)
{
	struct sighting_span *span = sighting->proven ? &file->proven : &file->unproven;
	bool continues = span->open && span->version == sighting->version;
	struct index_entry entry = sighting_entry(sighting);

	if (sighting->proven) {
		continues &= steady || (!file->unproven.open && span->epoch == sighting->epoch);
		if (continues)
			index_drop(&context_of(file)->index, &file->unproven.slot);
		span_close(file, &file->unproven);
	}
	if (!continues) {
		span_close(file, span);
		*span = (struct sighting_span){
			.open = true, .from = sighting->time, .version = version_ref(sighting->version)};
	}
	entry.kind = INDEX_SPAN;
	entry.from = span->from = MIN(span->from, sighting->time);
	entry.until = span->until = MAX(span->until, sighting->time);
	span->epoch = sighting->epoch;
	index_put(&context_of(file)->index, &span->slot, &entry);
}

/* It ends with a file that it keeps open for a copy, so that few are open however many processes start. */
static void look_at_batch(void *userdata)
{
	struct seen_file *file = userdata;
	struct capture_context *context = context_of(file);
	struct look known = file->known;
	struct sighting *sighting;

	STAILQ_FOREACH(sighting, &file->batch, queue) {
		const struct live_record record = {
			.pid = sighting->pid,
			.address = sighting->address,
			.length = sighting->address == sighting->start ? sighting->end - sighting->start : 0,
			.file = file->key.id,
			.path = file->path,
			.mapped_ns = sighting->wall_ns,
			.synthesized = sighting->listed,
		};
		_cleanup_close_ int fd = -1;

		file->n_looked++;
		lane_job_advance(0, &file->job);
		sighting->match = look_again(&known, &record);
		sighting->look = sighting->match == LOOK_UNKNOWN ? malloc(sizeof(*sighting->look)) : NULL;
		fd = sighting->look ? look_at_mapping(&record, sighting->look) : -1;
		if (fd < 0)
			continue;
		known = *sighting->look;
		if (!sighting->listed && context->cache && known.elfid.status != ELFID_NOT_ELF &&
		    context_hold_descriptors(context, DESCRIPTORS_PER_COPY, 100)) {
			file->fd = TAKE_FD(fd);
			return;
		}
	}
}

static void copy_from(const struct sighting *sighting, uint32_t pid, int fd, uint64_t round)
{
	struct seen_file *file = sighting->file;

	versions_copy(&file->seen->versions, sighting->version,
	              (struct copy_source){.fd = fd,
	                                   .pid = pid,
	                                   .device = file->key.id.device,
	                                   .address = sighting->address,
	                                   .round = round});
}

static void take_result(struct seen_file *file, struct sighting *sighting, int fd)
{
	_cleanup_free_ struct look *look = TAKE_PTR(sighting->look);
	bool found = sighting->match != LOOK_UNKNOWN || (look && look->found);

	if (look && look->found) {
		version_unref(file->known_version, 0);
		file->known_version = versions_get(&file->seen->versions, file->path, look);
		file->known = *look;
		file->remote = filesystem_kind(look->state.filesystem_magic) == FILESYSTEM_UNLISTED;
	}
	sighting->pending = false;
	sighting->version = found ? version_ref(file->known_version) : NULL;
	sighting->proven = sighting->version && (look ? look->proven : sighting->match == LOOK_PROVEN);
	sighting->not_elf = sighting->version && file->known.elfid.status == ELFID_NOT_ELF;
	if (!sighting->proven && sighting->match == LOOK_UNKNOWN)
		log_debug("%s: cannot tell while recording what was mapped", file->path);

	if (!sighting->listed)
		note_in_span(file, sighting, file->known.steady);
	if (sighting->wants_copy || fd >= 0)
		copy_from(sighting, sighting->pid, fd, sighting->round);
	if (sighting->not_elf)
		file->seen->found_not_elf(sighting->pid, sighting->round, file->seen->userdata);
}

static void start_batch(struct seen_file *file)
{
	const struct sighting *first;

	STAILQ_CONCAT(&file->batch, &file->waiting);
	first = STAILQ_FIRST(&file->batch);
	file->busy = first;
	if (!first)
		return;
	file->job.round = first->round;
	file->job.background = first->listed;
	lanes_add(context_of(file)->lanes, LANE_LOOK, file->key.id.device, &file->job);
}

static void batch_done(void *userdata)
{
	struct seen_file *file = userdata;

	for (; file->n_looked > 0; file->n_looked--) {
		struct sighting *sighting = STAILQ_FIRST(&file->batch);

		STAILQ_REMOVE_HEAD(&file->batch, queue);
		file->n_waiting--;
		take_result(file, sighting, file->n_looked == 1 ? TAKE_FD(file->fd) : -1);
		sighting_unref(sighting, 0);
	}
	start_batch(file);
}

static struct seen_file *find_or_insert(struct seen_files *seen, const struct file_id *id, const char *path)
{
	const struct seen_file_key key = {.id = *id, .path = index_path_key(path)};
	size_t path_size = strlen(path) + 1;
	struct seen_file *file;
	void **slot;

	seen->table = seen->table ?: hash_table_new(hash_file, equal_files, free);
	file = seen->table ? htab_find(seen->table, &key) : NULL;
	if (file || !seen->table || htab_elements(seen->table) >= MAX_FILES)
		return file;
	file = malloc(sizeof(*file) + path_size);
	slot = file ? htab_find_slot(seen->table, &key, INSERT) : NULL;
	if (!slot) {
		free(file);
		return NULL;
	}
	*file = (struct seen_file){
		.key = key,
		.seen = seen,
		.waiting = STAILQ_HEAD_INITIALIZER(file->waiting),
		.job = {.run = look_at_batch, .done = batch_done, .userdata = file},
		.batch = STAILQ_HEAD_INITIALIZER(file->batch),
		.fd = -1,
	};
	memcpy(file->path, path, path_size);
	return *slot = file;
}

struct sighting *seen_files_add(struct seen_files *seen, const struct sighting *model,
                                const struct file_id *id, const char *path, uint64_t round)
{
	struct seen_file *file = find_or_insert(seen, id, path);
	struct sighting *sighting;

	/* A JIT maps its memfd over and over. */
	if (file && file->known.found && file->known.elfid.status == ELFID_NOT_ELF &&
	    file->known.state.links == 0 && file->known.steady) {
		seen->found_not_elf(model->pid, round, seen->userdata);
		return NULL;
	}
	sighting = file ? malloc(sizeof(*sighting)) : NULL;
	if (!sighting)
		return NULL;
	*sighting = *model;
	sighting->file = file;
	sighting->references = 1;
	sighting->round = round;
	sighting->wall_ns = context_wall_ns(context_of(file), sighting->time);
	file->references++;

	if (file->n_waiting >= MAX_WAITING) {
		if (!sighting->listed)
			note_in_span(file, sighting, false);
		return sighting;
	}
	sighting->pending = true;
	sighting->references++;
	STAILQ_INSERT_TAIL(&file->waiting, sighting, queue);
	file->n_waiting++;
	if (!file->busy)
		start_batch(file);
	return sighting;
}

struct sighting *sighting_ref(struct sighting *sighting)
{
	sighting->references++;
	return sighting;
}

void sighting_unref(struct sighting *sighting, uint64_t until)
{
	assert(sighting->references > 0);

	if (--sighting->references > 0)
		version_ref(sighting->version);
	version_unref(sighting->version, until);
	if (sighting->references > 0)
		return;
	sighting->file->references--;
	free(sighting);
}

void sighting_copy(struct sighting *sighting, uint32_t pid, uint64_t round)
{
	if (sighting->pending)
		sighting->wants_copy = true;
	else
		copy_from(sighting, pid, -1, round);
}

struct mount_probe {
	struct lane_job job;
	char path[];
};

static void run_probe(void *userdata)
{
	struct statx status;

	(void)statx(AT_FDCWD, ((struct mount_probe *)userdata)->path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
	            &status);
}

static int probe_file(void **slot, void *probed_devices)
{
	struct seen_file *file = *slot;
	struct lanes *lanes = context_of(file)->lanes;
	uint32_t *probed = probed_devices, device = file->key.id.device;
	size_t path_size = strlen(file->path) + 1, i = 0;
	struct mount_probe *probe;

	if (!file->remote || lanes_device_hangs(lanes, device))
		return true;
	while (i < MAX_LANES && probed[i] != 0 && probed[i] != device)
		i++;
	if (i == MAX_LANES || probed[i] == device)
		return true;
	probed[i] = device;
	probe = malloc(sizeof(*probe) + path_size);
	if (!probe)
		return false;
	probe->job = (struct lane_job){
		.run = run_probe, .done = free, .userdata = probe, .round = lanes_round(lanes)};
	memcpy(probe->path, file->path, path_size);
	lanes_add(lanes, LANE_LOOK, device, &probe->job);
	return true;
}

void seen_files_probe(struct seen_files *seen)
{
	if (seen->table)
		htab_traverse_noresize(seen->table, probe_file, (uint32_t[MAX_LANES]){});
}

static int mark_file(void **slot, void *unused)
{
	struct seen_file *file = *slot;
	struct capture_context *context = context_of(file);

	if (!lanes_device_hangs(context->lanes, file->key.id.device))
		index_drop(&context->index, &file->unreachable_slot);
	else if (file->unreachable_slot == 0)
		index_put(&context->index, &file->unreachable_slot,
		          &(struct index_entry){.kind = INDEX_UNREACHABLE, .path = file->key.path});
	return true;
}

void seen_files_mark_unreachable(struct seen_files *seen)
{
	if (seen->table)
		htab_traverse_noresize(seen->table, mark_file, NULL);
}

struct file_release {
	uint64_t time;
	size_t n_idle;
};

static int release_file(void **slot, void *userdata)
{
	struct file_release *release = userdata;
	struct seen_file *file = *slot;

	if (file->references > 0 || MAX(file->proven.until, file->unproven.until) >= release->time)
		return true;
	if (file->known.found && file->known.state.links > 0 && ++release->n_idle <= MAX_IDLE_FILES)
		return true;
	span_close(file, &file->proven);
	span_close(file, &file->unproven);
	index_drop(&context_of(file)->index, &file->unreachable_slot);
	version_unref(file->known_version, 0);
	htab_clear_slot(file->seen->table, slot);
	return true;
}

void seen_files_release(struct seen_files *seen, uint64_t time)
{
	if (seen->table)
		htab_traverse(seen->table, release_file, &(struct file_release){.time = time});
	versions_release(&seen->versions, time);
}
