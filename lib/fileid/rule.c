/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/rule.h"

#include <linux/magic.h>
#include <linux/major.h>

#include "lib/clock.h"

/* FAT rounds to two seconds, and ext4 with small inodes to one. */
#define COARSEST_CTIME_NS (2 * NS_PER_SECOND)

static bool generations_are_known(const struct file_state *file, const struct file_id *id)
{
	return file->has_generation && id->generation != 0;
}

bool file_has_id(const struct file_state *file, const struct file_id *id)
{
	return file_id_same_inode(&file->id, id) &&
	       (!generations_are_known(file, id) || file->id.generation == id->generation);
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
	if (!is_sighted_inode(file, &mapped->version.id) && !is_sighted_inode(file, &mapped->version.backing))
		return REASON_REPLACED;
	if (file->size != mapped->size || file->mtime_ns != mapped->mtime_ns)
		return REASON_CHANGED;
	if (file->ctime_ns == mapped->version.ctime_ns)
		return REASON_NONE;

	/* Unlinking moves the ctime too. A writer can put the mtime back, so that alone shows nothing. */
	if (route == ROUTE_EXECUTABLE || (route == ROUTE_MAPPING && file->links == 0))
		return REASON_NONE;
	return REASON_CHANGED;
}

/* The process has the same inode at the same address as in the record. */
static enum reason judge_by_process(const struct evidence *mapped, const struct file_state *file,
                                    bool executes)
{
	/* Unlinking moves the ctime without a write. */
	int64_t written_ns = executes || file->links == 0 ? file->mtime_ns : file->ctime_ns;

	/* A program that runs cannot be written, and no other process drew the same pid and address. */
	if (executes && mapped->random_address)
		return REASON_NONE;
	/* A write to an overlay goes to a copy, while the process keeps the original. */
	if (!executes && file->filesystem_magic == OVERLAYFS_SUPER_MAGIC &&
	    written_ns >= mapped->process_start_ns)
		return REASON_CHANGED;
	if (mapped->start_ns == 0)
		return REASON_START_UNKNOWN;
	if (written_ns >= mapped->start_ns)
		return REASON_CHANGED;
	return mapped->random_address || mapped->process_start_ns < mapped->start_ns ? REASON_NONE
	                                                                             : REASON_REPLACED;
}

/* One image or container after another gets the same device number, and brings its old ctimes along. */
static bool mount_may_be_another(const struct file_state *file)
{
	uint32_t magic = file->filesystem_magic;

	return (magic == OVERLAYFS_SUPER_MAGIC || magic == FUSE_SUPER_MAGIC || magic == SQUASHFS_MAGIC ||
	        magic == EROFS_SUPER_MAGIC_V1 || magic == ISOFS_SUPER_MAGIC ||
	        device_major(file->id.device) == LOOP_MAJOR) &&
	       !file->on_root_mount;
}

static enum reason judge_by_name(const struct evidence *mapped, const struct file_state *file)
{
	int64_t rounding_ns = file->ctime_ns % NS_PER_SECOND == 0 ? COARSEST_CTIME_NS : 0;

	if (mapped->start_ns == 0)
		return REASON_START_UNKNOWN;
	if (file->ctime_ns >= mapped->start_ns - rounding_ns)
		return file->links > 1 && file->mtime_ns < mapped->start_ns ? REASON_LINKED : REASON_CHANGED;
	if (!generations_are_known(file, &mapped->version.id) && mount_may_be_another(file))
		return REASON_NO_GENERATION;
	return REASON_NONE;
}

enum reason rule_judge(const struct evidence *mapped, const struct file_state *file, enum route route)
{
	if (mapped->from_hook)
		return judge_by_hook(mapped, file, route);
	if (mapped->version.id.inode == 0)
		return REASON_NO_IDENTITY;
	if (!file_has_id(file, &mapped->version.id))
		return REASON_REPLACED;
	if (route == ROUTE_NAME)
		return judge_by_name(mapped, file);
	return judge_by_process(mapped, file, route == ROUTE_EXECUTABLE);
}

bool ctime_is_unsettled(int64_t ctime_ns, int64_t tick_ns, int64_t wall_ns)
{
	int64_t step = ctime_ns % NS_PER_SECOND == 0 ? NS_PER_SECOND : tick_ns;

	/* A ctime far ahead comes from another machine's clock, about which we know nothing. */
	return ctime_ns > wall_ns - step && ctime_ns < wall_ns + step;
}
