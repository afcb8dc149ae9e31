/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/rule.h"

#include "lib/clock.h"
#include "lib/fileid/filesystem.h"

/* ext4 with small inodes rounds to a second. */
#define COARSEST_CTIME_NS NS_PER_SECOND

static bool generations_are_known(const struct file_state *file, const struct file_id *id)
{
	return file->has_generation && id->generation != 0;
}

bool file_has_id(const struct file_state *file, const struct file_id *id)
{
	return file_id_same_inode(&file->id, id) &&
	       (!generations_are_known(file, id) || file->id.generation == id->generation);
}

/*
 * From Linux 6.8 to 6.12.54, a record names the inode under an overlay, and no system call tells its device.
 * stat() gives the low bits of its number, but keeps the lower layer's number for a file that was copied up.
 */
static bool is_overlay_above(const struct evidence *mapped, const struct file_state *file)
{
	const struct file_id *id = &mapped->version.id;

	return file->filesystem_magic == OVERLAYFS_SUPER_MAGIC && file->id.device != id->device &&
	       ((uint32_t)file->stat_inode == (uint32_t)id->inode || mapped->same_path);
}

/* A server or a FUSE daemon changes a file without asking this kernel. */
static bool keeps_writers_out(const struct file_state *file, enum route route)
{
	return route == ROUTE_EXECUTABLE && filesystem_kind(file->filesystem_magic) != FILESYSTEM_UNLISTED;
}

/* The hook reads the generation from the inode, so there a 0 is a value like any other. */
static bool is_sighted_inode(const struct file_state *file, const struct file_id *id)
{
	return file_id_same_inode(&file->id, id) &&
	       (!file->has_generation || file->id.generation == id->generation);
}

static enum reason judge_by_hook(const struct evidence *mapped, const struct file_state *file,
                                 enum route route)
{
	const struct file_version *version = &mapped->version;

	if (!is_sighted_inode(file, &version->id) && !is_sighted_inode(file, &version->backing) &&
	    !(file_id_same_inode(&version->id, &version->backing) && is_overlay_above(mapped, file)))
		return REASON_REPLACED;
	if (file->size != mapped->size || file->mtime_ns != mapped->mtime_ns)
		return REASON_CHANGED;

	/* A new ctime may be from a mere unlink. But a writer can put the mtime back, and then unlink. */
	if (file->ctime_ns == version->ctime_ns || (keeps_writers_out(file, route) && mapped->same_exec))
		return REASON_NONE;
	return REASON_CHANGED;
}

static enum reason judge_age(const struct evidence *mapped, const struct file_state *file)
{
	int64_t rounding_ns = file->ctime_ns % NS_PER_SECOND == 0 ? COARSEST_CTIME_NS : 0;

	if (mapped->start_ns == 0)
		return REASON_START_UNKNOWN;
	if (file->ctime_ns < mapped->start_ns - rounding_ns)
		return REASON_NONE;
	return file->links > 1 && file->mtime_ns < mapped->start_ns ? REASON_LINKED : REASON_CHANGED;
}

/* A write to an overlay goes to a copy. The process keeps the original, and we would open the copy. */
static bool may_be_copied_up(const struct evidence *mapped, const struct file_state *file)
{
	int64_t made_ns = file->links == 0 && file->birth_ns > 0 ? file->birth_ns : file->ctime_ns;

	return file->filesystem_magic == OVERLAYFS_SUPER_MAGIC && made_ns >= mapped->opened_ns;
}

/* The process has the same inode at the same address as in the record. */
static enum reason judge_by_process(const struct evidence *mapped, const struct file_state *file,
                                    enum route route)
{
	enum reason reason;

	if (keeps_writers_out(file, route) && mapped->same_exec)
		return REASON_NONE;
	reason = judge_age(mapped, file);
	if (reason)
		return reason;
	if (!mapped->same_process)
		return REASON_REPLACED;
	if (!keeps_writers_out(file, route) && may_be_copied_up(mapped, file))
		return REASON_CHANGED;

	/* It may have loaded a snapshot's file in place of the first, unless that had no name by then. */
	if (filesystem_kind(file->filesystem_magic) == FILESYSTEM_SUBVOLUMES && file->links > 0 &&
	    !(mapped->same_path && mapped->steady_path))
		return REASON_MAY_BE_CLONE;
	return REASON_NONE;
}

static bool excludes_clones(const struct evidence *mapped, const struct file_state *file, enum route route)
{
	switch (filesystem_kind(file->filesystem_magic)) {
	case FILESYSTEM_MEMORY:
		return true;
	case FILESYSTEM_DISK:
	case FILESYSTEM_IMAGE:
		return route == ROUTE_VIEW || (mapped->same_mount && file_has_id(file, &mapped->version.id));
	case FILESYSTEM_SUBVOLUMES:
		return route == ROUTE_VIEW && mapped->steady_path;
	default:
		return false;
	}
}

static enum reason judge_by_name(const struct evidence *mapped, const struct file_state *file,
                                 enum route route)
{
	enum reason reason = judge_age(mapped, file);

	if (reason || excludes_clones(mapped, file, route))
		return reason;
	return generations_are_known(file, &mapped->version.id) ? REASON_MAY_BE_CLONE : REASON_NO_GENERATION;
}

enum reason rule_judge(const struct evidence *mapped, const struct file_state *file, enum route route)
{
	if (mapped->from_hook)
		return judge_by_hook(mapped, file, route);
	if (mapped->version.id.inode == 0)
		return REASON_NO_IDENTITY;
	if (!file_has_id(file, &mapped->version.id) && !is_overlay_above(mapped, file))
		return REASON_REPLACED;
	if (filesystem_kind(file->filesystem_magic) == FILESYSTEM_UNLISTED)
		return REASON_UNLISTED_FILESYSTEM;
	if (route == ROUTE_NAME || route == ROUTE_VIEW)
		return judge_by_name(mapped, file, route);
	return judge_by_process(mapped, file, route);
}

bool ctime_is_unsettled(int64_t ctime_ns, int64_t tick_ns, int64_t wall_ns)
{
	int64_t step = ctime_ns % NS_PER_SECOND == 0 ? NS_PER_SECOND : tick_ns;

	/* A ctime far ahead comes from another machine's clock, about which we know nothing. */
	return ctime_ns > wall_ns - step && ctime_ns < wall_ns + step;
}
