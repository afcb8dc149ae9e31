/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/handle.h"

#include <fcntl.h>
#include <libmount.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "lib/macro.h"

/* From the kernel's exportfs.h and xfs_export.h. */
#define HANDLE_INO32_GEN 0x01
#define HANDLE_BTRFS 0x4d
#define HANDLE_XFS_INO64_GEN 0x81

DEFINE_CLEANUP(struct libmnt_table *, mnt_unref_table)
DEFINE_CLEANUP(struct libmnt_iter *, mnt_free_iter)

static int open_if_on(const char *directory, dev_t device)
{
	_cleanup_close_ int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || fstatfs(fd, &filesystem) < 0)
		return -ENOENT;
	/* On btrfs, stat() gives the subvolume's device. The rule looks at the file's own later. */
	return status.st_dev == device || (uint32_t)filesystem.f_type == BTRFS_SUPER_MAGIC ? TAKE_FD(fd)
	                                                                                   : -ENOENT;
}

static int open_mount(dev_t device)
{
	/* The name is kept and not the descriptor, which would hold the mount busy. */
	static char last_name[PATH_MAX];
	static dev_t last_device;

	_cleanup_(mnt_unref_tablep) struct libmnt_table *mounts = NULL;
	_cleanup_(mnt_free_iterp) struct libmnt_iter *iterator = NULL;
	int fd = device == last_device ? open_if_on(last_name, device) : -ENOENT;
	struct libmnt_fs *mount;

	if (fd >= 0)
		return fd;
	mounts = mnt_new_table_from_file("/proc/self/mountinfo");
	iterator = mnt_new_iter(MNT_ITER_FORWARD);
	while (fd < 0 && mounts && iterator && mnt_table_next_fs(mounts, iterator, &mount) == 0) {
		if (mnt_fs_get_devno(mount) != device)
			continue;
		snprintf(last_name, sizeof(last_name), "%s", mnt_fs_get_target(mount));
		last_device = device;
		fd = open_if_on(last_name, device);
	}
	return fd;
}

int open_backing_mount(const struct file_version *version)
{
	return open_mount(
		makedev(device_major(version->backing.device), device_minor(version->backing.device)));
}

int open_in_subvolume(int mount_fd, const struct file_version *version, uint64_t subvolume)
{
	const struct __attribute__((packed)) {
		uint64_t inode, subvolume;
		uint32_t generation;
	} fid = {version->backing.inode, subvolume, version->backing.generation};
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + sizeof(fid)];
	} buffer = {.handle = {.handle_bytes = sizeof(fid), .handle_type = HANDLE_BTRFS}};
	int fd;

	memcpy(buffer.handle.f_handle, &fid, sizeof(fid));
	fd = open_by_handle_at(mount_fd, &buffer.handle, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int open_backing_inode(const struct file_version *version, uint32_t filesystem_magic)
{
	uint32_t words[3] = {(uint32_t)version->backing.inode, version->backing.generation};
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + sizeof(words)];
	} buffer = {.handle = {.handle_bytes = sizeof(words), .handle_type = HANDLE_INO32_GEN}};
	_cleanup_close_ int mount_fd = -1;
	int fd;

	if (filesystem_magic == XFS_SUPER_MAGIC) {
		buffer.handle.handle_type = HANDLE_XFS_INO64_GEN;
		memcpy(words, &version->backing.inode, sizeof(version->backing.inode));
		words[2] = version->backing.generation;
	} else if (filesystem_magic != EXT4_SUPER_MAGIC) {
		return -EOPNOTSUPP;
	}
	memcpy(buffer.handle.f_handle, words, sizeof(words));

	mount_fd = open_backing_mount(version);
	if (mount_fd < 0)
		return mount_fd;
	fd = open_by_handle_at(mount_fd, &buffer.handle, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}
