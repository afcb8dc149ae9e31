/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/mount.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/fileid/filesystem.h"
#include "lib/fileid/proc.h"

/* A disk that appears this soon after the boot is one of the machine's own. */
#define BOOT_DISKS_NS (120 * NS_PER_SECOND)

/* These get a new node in /dev for each disk. A loop or nbd device keeps its node from image to image. */
static bool node_lives_with_disk(const char *name)
{
	static const char *const prefixes[] = {"sd", "vd",  "xvd", "nvme", "mmcblk", "dasd",
	                                       "md", "dm-", "rbd", "pmem", "bcache"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* Returns a time by which the disk was attached, or INT64_MAX. */
static int64_t disk_attached_ns(uint32_t device)
{
	char path[PATH_MAX], target[PATH_MAX] = {};
	struct statx node;

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", device_major(device), device_minor(device));
	if (readlink(path, target, sizeof(target) - 1) < 0 || !node_lives_with_disk(basename(target)))
		return INT64_MAX;
	snprintf(path, sizeof(path), "/dev/%.*s", NAME_MAX, basename(target));
	if (statx(AT_FDCWD, path, 0, STATX_BASIC_STATS | STATX_BTIME, &node) < 0 || !S_ISBLK(node.stx_mode) ||
	    node.stx_rdev_major != device_major(device) || node.stx_rdev_minor != device_minor(device))
		return INT64_MAX;
	return statx_ns(node.stx_mask & STATX_BTIME ? node.stx_btime : node.stx_ctime);
}

static bool disk_was_there(uint32_t device, int64_t since_ns)
{
	int64_t attached_ns = disk_attached_ns(device), boot_ns = boot_time_ns();

	return attached_ns < since_ns || (since_ns < boot_ns && attached_ns < boot_ns + BOOT_DISKS_NS);
}

bool mount_was_there(const struct file_state *file, int64_t since_ns)
{
	uint32_t device = file->id.device;
	struct proc_status init;
	struct statx root;

	if (statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) < 0)
		return false;
	if (filesystem_kind(file->filesystem_magic) == FILESYSTEM_DISK && device_major(device) != LOOP_MAJOR)
		return (root.stx_dev_major == device_major(device) &&
		        root.stx_dev_minor == device_minor(device)) ||
		       disk_was_there(device, since_ns);

	/* The root of a container or of an appliance is mounted for as long as its first process runs. */
	return file->mount_id != 0 && file->mount_id == root.stx_mnt_id && proc_read_status(1, &init) >= 0 &&
	       init.start_ns < since_ns;
}

/*
 * A rename moves the ctime of the directory that is renamed and of its parent, so one old ctime clears that
 * step of the path. A new snapshot brings an old ctime along, so there only the parent's counts. What lies
 * above the mount point or below the last subvolume cannot switch one subvolume for another.
 */
bool path_was_steady(const struct file_state *file, const char *root, const char *path, int64_t since_ns)
{
	_cleanup_free_ char *whole = NULL;
	bool steady = true, steady_to_subvolume = true;
	struct statx parent = {}, child;

	if (filesystem_kind(file->filesystem_magic) != FILESYSTEM_SUBVOLUMES)
		return false;
	if (asprintf(&whole, "%s/.%s/", root, path) < 0) {
		whole = NULL;
		return false;
	}

	for (char *end = whole + strlen(root) + 1; (end = strchr(end, '/')); *end++ = '/', parent = child) {
		*end = '\0';
		if (statx(AT_FDCWD, whole, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_MNT_ID, &child) <
		            0 ||
		    S_ISLNK(child.stx_mode))
			return false;

		if (child.stx_mnt_id != parent.stx_mnt_id) {
			steady = steady_to_subvolume = true;
		} else if (child.stx_dev_minor != parent.stx_dev_minor) {
			steady = steady && statx_ns(parent.stx_ctime) < since_ns;
			steady_to_subvolume = steady;
		} else {
			steady = steady &&
			         MIN(statx_ns(parent.stx_ctime), statx_ns(child.stx_ctime)) < since_ns;
		}
	}
	return steady_to_subvolume;
}
