/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/clock.h"
#include "lib/fileid/proc.h"
#include "lib/location.h"
#include "lib/macro.h"
#include "lib/nameless.h"

/* Below the program and its libraries, so that its line comes first however many mappings we have. */
#define LOW_ADDRESS ((void *)0x100000)

static int reopen(int fd, int flags)
{
	char link[FD_PATH_SIZE];

	fd = open(fd_path(fd, link), flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int file_reopen_as_path(int fd)
{
	return reopen(fd, O_PATH);
}

int file_reopen_regular(int path_fd)
{
	struct stat status;

	if (fstat(path_fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EBADFD;

	/* O_NONBLOCK: do not wait for the holder of a lease. */
	return reopen(path_fd, O_RDONLY | O_NONBLOCK);
}

int file_open_regular_at(int directory, const char *path, int flags)
{
	_cleanup_close_ int path_fd = openat(directory, path, O_PATH | O_CLOEXEC | flags), fd = -1;
	struct stat status;

	if (path_fd < 0)
		return -errno;
	fd = file_reopen_regular(path_fd);
	if (fd != -ENOENT)
		return TAKE_FD(fd);

	/* There is no /proc. What has taken the name meanwhile is opened, but never read. */
	fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | flags);
	if (fd < 0 || fstat(path_fd, &status) < 0)
		return -errno;
	return status_is_of(&status, fd) ? TAKE_FD(fd) : -ESTALE;
}

int file_open_regular(const char *path)
{
	return file_open_regular_at(AT_FDCWD, path, 0);
}

/* /proc/PID/maps names a file as perf does, on every kernel. The page is never touched. */
static int identify_by_mapping(int fd, struct file_state *state)
{
	void *address = mmap(LOW_ADDRESS, 1, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	struct proc_mapping mapping;
	int r;

	if (address == MAP_FAILED)
		return -errno;
	r = proc_find_address(0, (uintptr_t)address, &mapping);
	munmap(address, 1);
	if (r < 0)
		return r;
	state->id.device = mapping.file.device;
	state->id.inode = mapping.file.inode;
	return 0;
}

static bool generation_by_ioctl(int fd, uint32_t *ret)
{
	/* The request is declared for a long, and file systems write an int. */
	uint32_t value[2] = {};

	if (ioctl(fd, FS_IOC_GETVERSION, value) < 0)
		return false;
	*ret = value[0];
	return true;
}

/* A tmpfs file handle is the generation and the two halves of the inode number. */
static bool generation_by_tmpfs_handle(int fd, uint32_t *ret)
{
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + 3 * sizeof(uint32_t)];
	} buffer = {.handle.handle_bytes = 3 * sizeof(uint32_t)};
	int mount_id;

	if (name_to_handle_at(fd, "", &buffer.handle, &mount_id, AT_EMPTY_PATH) < 0)
		return false;
	memcpy(ret, buffer.handle.f_handle, sizeof(*ret));
	return true;
}

int file_identify(int fd, struct file_state *ret)
{
	struct statfs filesystem;
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &status) < 0 ||
	    fstatfs(fd, &filesystem) < 0)
		return -errno;
	*ret = (struct file_state){
		.id = file_id_make(status.stx_dev_major, status.stx_dev_minor, status.stx_ino, 0),
		.ctime_ns = statx_ns(status.stx_ctime),
		.mtime_ns = statx_ns(status.stx_mtime),
		.birth_ns = status.stx_mask & STATX_BTIME ? statx_ns(status.stx_btime) : 0,
		.size = status.stx_size,
		.filesystem_magic = (uint32_t)filesystem.f_type,
		.links = status.stx_nlink,
		.stat_inode = status.stx_ino,
		.mount_id = status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0,
	};

	switch (ret->filesystem_magic) {
	case TMPFS_MAGIC:
		ret->has_generation = generation_by_tmpfs_handle(fd, &ret->id.generation);
		return 0;
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
		ret->has_generation = generation_by_ioctl(fd, &ret->id.generation);
		return 0;
	case BTRFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
		ret->has_generation = generation_by_ioctl(fd, &ret->id.generation);
		return identify_by_mapping(fd, ret);
	default:
		return identify_by_mapping(fd, ret);
	}
}

int file_read_id(int fd, const struct file_state *state, struct elfid *ret)
{
	struct stat status;
	int r;

	/* Reading ahead would fill the cache with pages that nobody wants. */
	(void)posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	r = elfid_read(fd, ret);
	if (fstat(fd, &status) < 0)
		return -errno;
	if (timespec_ns(&status.st_ctim) != state->ctime_ns || (uint64_t)status.st_size != state->size)
		return -ESTALE;
	return r;
}

int64_t file_clock_lag(void)
{
	struct timespec tick = {.tv_nsec = 10 * NS_PER_MS};

	(void)clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return 2 * timespec_ns(&tick);
}

enum reason reason_from_errno(int error)
{
	switch (-error) {
	case EBADFD:
		return REASON_NOT_REGULAR;
	case ENOENT:
	case ENOTDIR:
	case ESRCH:
		return REASON_FILE_GONE;
	case EACCES:
	case EPERM:
		return REASON_NO_PERMISSION;
	default:
		return REASON_UNREADABLE;
	}
}

static enum reason open_file_adopt(struct open_file *file, int fd)
{
	file->fd = fd;
	if (fd < 0)
		return reason_from_errno(fd);
	return file_identify(fd, &file->state) < 0 ? REASON_UNREADABLE : REASON_NONE;
}

enum reason open_file_from(struct open_file *file, int path_fd)
{
	return open_file_adopt(file, path_fd < 0 ? path_fd : file_reopen_regular(path_fd));
}

enum reason open_file_at(struct open_file *file, const char *path)
{
	return open_file_adopt(file, file_open_regular(path));
}

enum reason open_file_read_id(const struct open_file *file, struct build_id *ret)
{
	struct elfid found;
	int r = file_read_id(file->fd, &file->state, &found);

	if (r < 0)
		return r == -ESTALE ? REASON_CHANGED : REASON_UNREADABLE;
	if (found.id.size == 0)
		return elfid_reason(&found);
	*ret = found.id;
	return found.status == ELFID_TOO_LONG ? REASON_ID_TOO_LONG : REASON_NONE;
}
