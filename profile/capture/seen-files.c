/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/seen-files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "profile/cache/binary.h"

#define MAX_FILES (1 << 18)
#define MAX_SPOOLED 1024

struct seen_file {
	struct file_id file;
	bool synthesized;

	/* The first version that the rule accepted. `read_ns` is the time of its record, or 0 before that. */
	int64_t read_ns;
	struct stat status;
	bool has_generation;
	struct elfid elfid;
	int copy_fd; /* of a file whose records cannot have an ID */

	bool unchecked; /* a record could not be checked, and no later one has shown the file unchanged */
	bool ambiguous; /* the identity may have stood for several files */
	int64_t unchecked_ns;
};

static int compare_files(const void *left, const void *right)
{
	const struct seen_file *a = left, *b = right;

	return memcmp(&a->file, &b->file, sizeof(a->file)) ?: COMPARE(a->synthesized, b->synthesized);
}

static int compare_ids(const void *left, const void *right)
{
	return build_id_compare(left, right);
}

static struct seen_file *find(const struct seen_files *seen, const struct file_id *file, bool synthesized)
{
	struct seen_file **node = tfind(&(struct seen_file){*file, synthesized}, &seen->files, compare_files);

	return node ? *node : NULL;
}

static struct seen_file *insert(struct seen_files *seen, const struct file_id *file, bool synthesized)
{
	_cleanup_free_ struct seen_file *entry = seen->n_files < MAX_FILES ? malloc(sizeof(*entry)) : NULL;

	if (!entry)
		return NULL;
	*entry = (struct seen_file){*file, synthesized, .copy_fd = -1};
	if (!tsearch(entry, &seen->files, compare_files))
		return NULL;
	seen->n_files++;
	return TAKE_PTR(entry);
}

static bool is_new_id(struct seen_files *seen, const struct build_id *id)
{
	_cleanup_free_ struct build_id *key = NULL;

	if (tfind(id, &seen->ids, compare_ids))
		return false;
	key = malloc(sizeof(*key));
	if (key && tsearch(memcpy(key, id, sizeof(*id)), &seen->ids, compare_ids))
		TAKE_PTR(key);
	return true;
}

/* Takes `fd`. A container's debug files go with it, so those are copied now too. */
static void copy_by_id(struct seen_files *seen, int fd, const struct build_id *id,
                       const struct live_record *record)
{
	_cleanup_close_ int binary = fd, root_fd = -1;
	int debug;

	if (id->size == 0 || !is_new_id(seen, id))
		return;
	root_fd = open_root_of(record->pid);
	debug = root_fd < 0 ? root_fd : binary_open_debug_file(binary, id, root_fd, record->path);
	copier_to_cache(seen->copier, TAKE_FD(binary), id, CACHE_ELF, record->path);
	if (debug >= 0)
		copier_to_cache(seen->copier, debug, id, CACHE_DEBUG, record->path);
}

/* The cache goes by ID, so a file can be put there even if nothing proves that it is the mapped one. */
static void copy_unproven(struct seen_files *seen, const struct live_record *record)
{
	_cleanup_close_ int fd = open_as_mapped(record->pid, record->address, record->path);
	struct elfid found;

	if (fd < 0)
		fd = file_open_regular(record->path);
	if (fd >= 0 && elfid_read(fd, &found) >= 0)
		copy_by_id(seen, TAKE_FD(fd), &found.id, record);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_ns(&a->st_ctim) == timespec_ns(&b->st_ctim);
}

/* A version that is there at two times was there in between, since a ctime never comes back. */
static void note_unchanged(struct seen_file *entry)
{
	if (entry->has_generation && entry->unchecked_ns >= entry->read_ns)
		entry->unchecked = false;
}

/* Most records are of a file that we know, and one stat() settles them. */
static bool check_quickly(struct seen_file *entry, const struct live_record *record)
{
	char path[PATH_MAX];
	struct stat status;

	if (entry->read_ns == 0 || record->mapped_ns < entry->read_ns)
		return false;
	/* Without a generation this proves nothing, which matters if the record is likely to need a repair.
	 */
	if (!entry->has_generation && !entry->elfid.within_reach)
		return false;
	if (format_path(path, "/proc/%" PRIu32 "/root%s", record->pid, record->path) < 0 ||
	    (stat(path, &status) < 0 && stat(record->path, &status) < 0) ||
	    !is_unchanged(&status, &entry->status))
		return false;
	entry->ambiguous |= !entry->has_generation;
	note_unchanged(entry);
	return true;
}

static enum reason open_proven(struct live_process *process, const struct live_record *record,
                               struct open_file *file)
{
	enum reason reason = live_open(process, record, file);

	if (reason != REASON_FILE_GONE)
		return reason;
	open_file_close(file);
	return open_file_by_name(record->path, &record->file, record->mapped_ns - file_clock_lag(), file);
}

static void note_read(struct seen_files *seen, struct seen_file *entry, const struct live_record *record,
                      const struct open_file *file, const struct elfid *found, const struct stat *status)
{
	int copy;

	if (entry->read_ns != 0) {
		bool unchanged = is_unchanged(status, &entry->status);

		/* Where there is an ID, it tells whether two files are the same. */
		entry->ambiguous |= build_id_compare(&found->id, &entry->elfid.id) != 0 ||
		                    (found->id.size == 0 && !unchanged);
		if (unchanged)
			note_unchanged(entry);
		return;
	}

	entry->read_ns = record->mapped_ns;
	entry->status = *status;
	entry->has_generation = file->state.has_generation;
	entry->elfid = *found;
	if (found->status == ELFID_FOUND || found->status == ELFID_NOT_ELF || seen->n_spooled == MAX_SPOOLED)
		return;
	copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 3);
	if (copy >= 0) {
		seen->n_spooled++;
		copier_to_spool(seen->copier, copy, &entry->copy_fd);
	}
}

bool seen_files_add(struct seen_files *seen, struct live_process *process, const struct live_record *record)
{
	struct seen_file *entry = find(seen, &record->file, record->synthesized);
	_cleanup_file_ struct open_file file = {.fd = -1};
	struct stat status;
	struct elfid found;
	enum reason reason;

	if (!entry)
		entry = insert(seen, &record->file, record->synthesized);
	if (!entry)
		return true;
	/* A JIT maps its memfd over and over. */
	if (entry->read_ns != 0 && entry->elfid.status == ELFID_NOT_ELF && entry->status.st_nlink == 0)
		return false;
	if (check_quickly(entry, record))
		return entry->elfid.status != ELFID_NOT_ELF;

	reason = open_proven(process, record, &file);
	if (!reason && (fstat(file.fd, &status) < 0 || file_read_id(file.fd, &file.state, &found) < 0))
		reason = REASON_CHANGED;
	if (reason) {
		log_debug("%s: cannot tell while recording what was mapped: %s", record->path,
		          reason_name(reason));
		if (!entry->unchecked || record->mapped_ns < entry->unchecked_ns)
			entry->unchecked_ns = record->mapped_ns;
		entry->unchecked = true;
		copy_unproven(seen, record);
		return true;
	}

	note_read(seen, entry, record, &file, &found, &status);
	copy_by_id(seen, TAKE_FD(file.fd), &found.id, record);
	return found.status != ELFID_NOT_ELF;
}

static struct seen_file *find_certain(const struct seen_files *seen, const struct mapping *mapping)
{
	struct seen_file *entry =
		mapping_has_identity(mapping) ? find(seen, &mapping->file, mapping->synthesized) : NULL;

	return entry && entry->read_ns != 0 && !entry->unchecked && !entry->ambiguous ? entry : NULL;
}

void seen_files_answer(const struct seen_files *seen, struct mapping *mapping)
{
	const struct seen_file *entry = find_certain(seen, mapping);

	if (entry && entry->elfid.status == ELFID_FOUND)
		mapping_set_id(mapping, ORIGIN_MAP_FILES, &entry->elfid.id);
	else if (entry)
		mapping_block(mapping, elfid_reason(&entry->elfid));
}

int seen_files_open(const struct seen_files *seen, const struct mapping *mapping)
{
	const struct seen_file *entry = find_certain(seen, mapping);
	int fd = entry ? __atomic_load_n(&entry->copy_fd, __ATOMIC_ACQUIRE) : -1;

	if (fd < 0)
		return -ENOENT;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return fd < 0 ? -errno : fd;
}

static void free_entry(void *entry)
{
	closep(&((struct seen_file *)entry)->copy_fd);
	free(entry);
}

void seen_files_done(struct seen_files *seen)
{
	tdestroy(seen->files, free_entry);
	tdestroy(seen->ids, free);
}
