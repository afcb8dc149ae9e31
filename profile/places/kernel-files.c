/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/kernel-files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"
#include "lib/libarchive.h"
#include "profile/cache/paths.h"
#include "profile/recording/perfdata/mmap.h"
#include "profile/repair/host.h"

#define KALLSYMS "/proc/kallsyms"
#define MODULES "/lib/modules"
#define READ_SIZE (64 << 10)

static int write_all(int fd, const void *bytes, size_t size)
{
	ssize_t written = write(fd, bytes, size);

	return written < 0 ? -errno : (size_t)written < size ? -ENOSPC : 0;
}

int kallsyms_check(const struct build_id *kernel)
{
	struct build_id running = host_build_id(NULL);
	_cleanup_fclose_ FILE *symbols = NULL;
	uint64_t address;
	char type;

	if (running.size == 0 || build_id_compare(&running, kernel) != 0)
		return -ESTALE;
	symbols = fopen(KALLSYMS, "re");
	if (!symbols)
		return -errno;
	while (fscanf(symbols, "%" SCNx64 " %c%*[^\n]", &address, &type) == 2)
		if (type == 'T' || type == 't')
			return address != 0 ? 0 : -EACCES;
	return -ENODATA;
}

int kallsyms_open(const struct build_id *kernel)
{
	_cleanup_close_ int from = -1, to = -1;
	char block[READ_SIZE];
	ssize_t size;
	int r;

	r = kallsyms_check(kernel);
	if (r < 0)
		return r;
	from = open(KALLSYMS, O_RDONLY | O_CLOEXEC);
	if (from < 0)
		return -errno;
	to = memfd_create("kallsyms", MFD_CLOEXEC);
	if (to < 0)
		return -errno;
	while ((size = read(from, block, sizeof(block))) > 0) {
		r = write_all(to, block, (size_t)size);
		if (r < 0)
			return r;
	}
	return size < 0 ? -errno : TAKE_FD(to);
}

/* Every process of our word size has the same one. */
int vdso_open(void)
{
	uintptr_t address = getauxval(AT_SYSINFO_EHDR);
	_cleanup_close_ int fd = -1;
	struct proc_mapping mapping;
	int r;

	r = proc_find_address(0, address, &mapping);
	if (r < 0)
		return r;
	fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0 || fchmod(fd, 0644) < 0)
		return -errno;
	r = write_all(fd, (const void *)address, mapping.end - address);
	return r < 0 ? r : TAKE_FD(fd);
}

struct build_id vdso_build_id(void)
{
	_cleanup_close_ int fd = vdso_open();
	struct elfid found;

	return fd >= 0 && elfid_read(fd, &found) >= 0 ? found.id : (struct build_id){};
}

static int unpack(int from)
{
	_cleanup_close_ int to = memfd_create("module", MFD_CLOEXEC);
	struct archive_entry *entry;
	struct archive *reader;
	bool whole;

	if (to < 0 || fchmod(to, 0644) < 0)
		return -errno;
	reader = libarchive.archive_read_new();
	if (!reader)
		return -ENOMEM;
	libarchive.archive_read_support_filter_gzip(reader);
	libarchive.archive_read_support_filter_xz(reader);
	libarchive.archive_read_support_filter_zstd(reader);
	libarchive.archive_read_support_format_raw(reader);
	whole = libarchive.archive_read_open_fd(reader, from, READ_SIZE) == ARCHIVE_OK &&
	        libarchive.archive_read_next_header(reader, &entry) == ARCHIVE_OK &&
	        libarchive.archive_read_data_into_fd(reader, to) == ARCHIVE_OK;
	libarchive.archive_read_free(reader);
	return whole ? TAKE_FD(to) : -EBADMSG;
}

/* Each line of modules.dep begins with the path of a module and a colon. */
static int find_module(const char *wanted, char (*ret)[PATH_MAX])
{
	_cleanup_fclose_ FILE *list = NULL;
	_cleanup_free_ char *line = NULL;
	char name[MODULE_NAME_SIZE];
	struct utsname host;
	size_t size = 0;

	if (uname(&host) < 0 || format_path(*ret, MODULES "/%s/modules.dep", host.release) < 0)
		return -ENOENT;
	list = fopen(*ret, "re");
	while (list && getline(&line, &size, list) > 0)
		if (format_path(*ret, MODULES "/%s/%.*s", host.release, (int)strcspn(line, ":"), line) == 0 &&
		    module_name(*ret, name) && streq(name, wanted))
			return 0;
	return -ENOENT;
}

int module_open(const char *path)
{
	char name[MODULE_NAME_SIZE], found[PATH_MAX];
	_cleanup_close_ int fd = -1;
	int r;

	/* perf records only "[name]" if it does not know the file's compression, such as zstd. */
	if (path[0] != '/') {
		if (!module_name(path, name) || find_module(name, &found) < 0)
			return -ENOENT;
		path = found;
	}
	fd = file_open_regular(path);
	if (fd < 0 || !strstr(strrchr(path, '/'), ".ko."))
		return TAKE_FD(fd);
	r = libarchive_load();
	return r < 0 ? r : unpack(fd);
}
