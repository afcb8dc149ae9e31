/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/versions.h"

#include "lib/clock.h"
#include "lib/fileid/filesystem.h"
#include "lib/log.h"
#include "profile/capture/mapped-copy.h"

/* A version that is forgotten has to be read again when it next runs. */
#define MAX_IDLE_VERSIONS 4096
#define MAX_COPY_ATTEMPTS 4

struct version_key {
	uint64_t path, inode, size;
	int64_t mtime_ns, ctime_ns;
	uint64_t device; /* 0 where the containers of one image can share the version */
	uint64_t unique; /* where they tell nothing at all */
};

/* The versions that have one ID at one path. */
struct id_claim {
	uint64_t path;
	struct build_id id;
	size_t n_versions;
	bool contested; /* there have been several at once */
};

struct seen_version {
	struct version_key key;
	struct id_claim *claim; /* NULL without an ID */
	struct file_state state;
	struct captured_file file;
	uint64_t serial;
	uint32_t slot;

	size_t references;
	uint64_t named_until;
	bool copying, complete;
	bool withdrawable; /* we have made the copy, and no finished recording relies on it */
	unsigned attempts;
	char path[];
};

struct copy_job {
	struct lane_job job;
	struct capture_context *context;
	struct seen_version *version; /* NULL if the job only closes the file, which may hang too */
	uint32_t device;
	bool holds_descriptors;
	struct mapped_copy copy;
};

static hashval_t hash_version(const void *key)
{
	return hash_bytes(key, sizeof(struct version_key), 0);
}

static int equal_versions(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct version_key)) == 0;
}

static void write_version(struct capture_context *context, struct seen_version *version)
{
	index_put(&context->index, &version->slot,
	          &(struct index_entry){
			  .kind = INDEX_VERSION,
			  .path = version->key.path,
			  .serial = version->serial,
			  .version.status = version->file.status,
			  .version.id = version->file.id,
			  .version.has_copy = version->file.has_copy,
			  .version.hash = version->file.hash,
			  .version.has_debug_copy = version->file.has_debug_copy,
			  .version.debug_hash = version->file.debug_hash,
		  });
}

static struct version_key make_key(const char *path, const struct look *look, uint64_t serial)
{
	const struct file_state *state = &look->state;
	bool coarse = state->ctime_ns % NS_PER_SECOND == 0 ||
	              filesystem_kind(state->filesystem_magic) == FILESYSTEM_UNLISTED;
	/* The next image in a device can have the same inodes and times. */
	bool telling = look->settled && (!coarse || look->steady || look->elfid.status == ELFID_FOUND);

	return (struct version_key){
		.path = index_path_key(path),
		.inode = state->stat_inode,
		.size = state->size,
		.mtime_ns = state->mtime_ns,
		.ctime_ns = state->ctime_ns,
		.device = look->in_image && !coarse ? 0 : look->status.st_dev,
		.unique = telling ? 0 : serial,
	};
}

static hashval_t hash_claim(const void *entry)
{
	const struct id_claim *claim = entry;

	return hash_bytes(&claim->id, sizeof(claim->id), (hashval_t)claim->path);
}

static int equal_claims(const void *left, const void *right)
{
	const struct id_claim *a = left, *b = right;

	return a->path == b->path && build_id_compare(&a->id, &b->id) == 0;
}

/* Returns NULL when out of memory. */
static struct id_claim *claim_id(struct seen_versions *versions, const struct seen_version *version)
{
	const struct id_claim key = {.path = version->key.path, .id = version->file.id};
	struct id_claim *claim;
	void **slot;

	versions->claims = versions->claims ?: hash_table_new(hash_claim, equal_claims, free);
	slot = versions->claims ? htab_find_slot(versions->claims, &key, INSERT) : NULL;
	if (slot && !*slot && (*slot = malloc(sizeof(key))))
		memcpy(*slot, &key, sizeof(key));
	claim = slot ? *slot : NULL;
	if (claim)
		claim->contested |= ++claim->n_versions > 1;
	return claim;
}

struct seen_version *versions_get(struct seen_versions *versions, const char *path, const struct look *look)
{
	struct capture_context *context = versions->context;
	struct version_key key = make_key(path, look, ++context->last_serial);
	_cleanup_free_ struct seen_version *version = NULL;
	struct seen_version *known;
	size_t path_size = strlen(path) + 1;
	void **slot;

	versions->table = versions->table ?: hash_table_new(hash_version, equal_versions, free);
	if (!versions->table)
		return NULL;
	known = htab_find(versions->table, &key);
	if (known && build_id_compare(&known->file.id, &look->elfid.id) == 0)
		return version_ref(known);
	if (known)
		key.unique = context->last_serial;

	version = malloc(sizeof(*version) + path_size);
	slot = version ? htab_find_slot(versions->table, &key, INSERT) : NULL;
	if (!slot)
		return NULL;
	*version = (struct seen_version){
		.key = key,
		.state = look->state,
		.file = {.status = look->elfid.status, .id = look->elfid.id},
		.serial = context->last_serial,
		.references = 1,
		.complete = look->elfid.status == ELFID_NOT_ELF || !context->cache,
	};
	memcpy(version->path, path, path_size);
	write_version(context, version);
	*slot = version;
	if (version->file.status == ELFID_FOUND)
		version->claim = claim_id(versions, version);
	return TAKE_PTR(version);
}

struct seen_version *version_ref(struct seen_version *version)
{
	if (version)
		version->references++;
	return version;
}

void version_unref(struct seen_version *version, uint64_t until)
{
	if (!version)
		return;
	version->references--;
	version->named_until = MAX(version->named_until, until);
}

uint64_t version_serial(const struct seen_version *version)
{
	return version ? version->serial : 0;
}

bool version_has_rival(const struct seen_version *version)
{
	return version && version->claim && version->claim->contested;
}

static void run_withdraw(void *userdata)
{
	mapped_copy_withdraw(&((struct copy_job *)userdata)->copy);
}

static void run_store(void *userdata)
{
	struct copy_job *job = userdata;

	if (!job->version) {
		closep(&job->copy.fd);
		return;
	}
	if (!job->holds_descriptors)
		mapped_copy_open(&job->copy);
	mapped_copy_store(&job->copy);
}

static void store_done(void *userdata)
{
	_cleanup_free_ struct copy_job *job = userdata;
	struct seen_version *version = job->version;
	struct capture_context *context = job->context;

	if (job->holds_descriptors)
		context->held_descriptors -= DESCRIPTORS_PER_COPY;
	if (!version)
		return;
	context->waiting_files--;
	context->waiting_bytes -= version->key.size;
	version->copying = false;
	version->file = job->copy.file;
	version->withdrawable = job->copy.is_new;
	version->complete = job->copy.error >= 0 && (job->copy.searched || version->file.has_debug_copy);
	/* Another process may still have the file, but it will not bring room. */
	if (job->copy.error < 0 && job->copy.error != -ESTALE)
		version->attempts = MAX_COPY_ATTEMPTS;
	if (job->copy.error < 0)
		log_debug_errno(job->copy.error, "Cannot copy %s while perf records: %m", version->path);
	write_version(context, version);
	version_unref(version, 0);
}

static void add_store(void *userdata)
{
	struct copy_job *job = userdata;

	job->job.run = run_store;
	job->job.done = store_done;
	lanes_add(job->context->lanes, job->version ? LANE_COPY : LANE_LOOK, job->device, &job->job);
}

static void run_open(void *userdata)
{
	mapped_copy_open(&((struct copy_job *)userdata)->copy);
}

static void take_on(struct copy_job *job, struct seen_version *version)
{
	struct capture_context *context = job->context;

	job->version = version_ref(version);
	job->copy.cache = context->cache;
	job->copy.path = version->path;
	job->copy.state = version->state;
	job->copy.file = version->file;
	job->copy.options = (struct file_copy_options){.advance = lane_job_advance, .userdata = &job->job};
	version->copying = true;
	context->waiting_files++;
	context->waiting_bytes += version->key.size;
}

void versions_copy(struct seen_versions *versions, struct seen_version *version, struct copy_source source)
{
	struct capture_context *context = versions->context;
	bool wanted =
		version && !version->complete && !version->copying && version->attempts < MAX_COPY_ATTEMPTS;
	struct copy_job *job = wanted || source.fd >= 0 ? malloc(sizeof(*job)) : NULL;

	if (!job) {
		closep(&source.fd);
		return;
	}
	*job = (struct copy_job){
		.job = {.run = run_open, .done = add_store, .userdata = job, .round = source.round},
		.context = context,
		.device = source.device,
		.holds_descriptors =
			source.fd >= 0 || context_hold_descriptors(context, DESCRIPTORS_PER_COPY, 100),
		.copy = {.fd = source.fd, .debug_fd = -1},
	};
	if (wanted) {
		take_on(job, version);
		job->copy.pid = source.pid;
		job->copy.address = source.address;
		version->attempts++;
	}
	if (wanted && job->holds_descriptors)
		lanes_add(context->lanes, LANE_SEARCH, source.device, &job->job);
	else
		add_store(job);
}

struct version_release {
	struct seen_versions *versions;
	uint64_t time;
	size_t n_idle;
};

static int release_version(void **slot, void *userdata)
{
	struct version_release *release = userdata;
	struct seen_version *version = *slot;

	version->withdrawable = false;
	if (!version->file.has_copy)
		version->attempts = 0;
	if (version->references > 0 || version->named_until >= release->time)
		return true;
	/* A file that has no name, or a version that cannot be recognized, is not worth remembering. */
	if (version->state.links > 0 && version->key.unique == 0 && ++release->n_idle <= MAX_IDLE_VERSIONS)
		return true;
	index_drop(&release->versions->context->index, &version->slot);
	if (version->claim && --version->claim->n_versions == 0)
		htab_remove_elt(release->versions->claims, version->claim);
	htab_clear_slot(release->versions->table, slot);
	return true;
}

void versions_release(struct seen_versions *versions, uint64_t time)
{
	if (versions->table)
		htab_traverse(versions->table, release_version,
		              &(struct version_release){.versions = versions, .time = time});
}

static int doubt_copy(void **slot, void *unused)
{
	struct seen_version *version = *slot;

	if (version->file.has_copy) {
		version->complete = false;
		version->attempts = 0;
	}
	return true;
}

void versions_doubt_copies(struct seen_versions *versions)
{
	if (versions->table)
		htab_traverse_noresize(versions->table, doubt_copy, NULL);
}

struct room_search {
	struct capture_context *context;
	int64_t bytes;
};

static int withdraw_copy(void **slot, void *userdata)
{
	struct room_search *search = userdata;
	struct capture_context *context = search->context;
	struct seen_version *version = *slot;
	struct copy_job *job = version->withdrawable && !version->copying ? malloc(sizeof(*job)) : NULL;

	if (!job)
		return true;
	*job = (struct copy_job){
		.job = {.run = run_withdraw,
	                .done = store_done,
	                .userdata = job,
	                .round = lanes_round(context->lanes)},
		.context = context,
	};
	take_on(job, version);
	lanes_add(context->lanes, LANE_SEARCH, version->state.id.device, &job->job);
	/* One that turns out to be the last copy frees nothing. The caller asks again. */
	search->bytes -= (int64_t)version->key.size;
	return search->bytes > 0;
}

void versions_free_room(struct seen_versions *versions, int64_t bytes)
{
	if (versions->table && bytes > 0)
		htab_traverse_noresize(versions->table, withdraw_copy,
		                       &(struct room_search){.context = versions->context, .bytes = bytes});
}
