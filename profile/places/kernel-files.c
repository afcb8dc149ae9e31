/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/kernel-files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"
#include "lib/libarchive.h"
#include "lib/write-all.h"
#include "profile/cache/paths.h"
#include "profile/recording/perfdata/mmap.h"
#include "profile/repair/host.h"

#define KALLSYMS "/proc/kallsyms"
#define MODULES "/lib/modules"
#define READ_SIZE (64 << 10)
/* A recording can name any file as a module, and it is unpacked into memory. */
#define MAX_MODULE_BYTES (INT64_C(1) << 30)
#define PROGRAM_ADDRESS 0x100000
#if defined(__aarch64__)
#define MACHINE_32 EM_ARM
#define FLAGS_32 EF_ARM_EABI_VER5
#else
#define MACHINE_32 EM_386
#define FLAGS_32 0
#endif

static int kallsyms_check(const struct build_id *kernel)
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
	return kallsyms_check(kernel) ?: file_open_regular(KALLSYMS);
}

int kallsyms_snapshot(int from)
{
	_cleanup_close_ int to = memfd_create("kallsyms", MFD_CLOEXEC);
	char block[READ_SIZE];
	ssize_t size;

	if (to < 0)
		return -errno;
	while ((size = read(from, block, sizeof(block))) > 0) {
		int r = write_all(to, block, (size_t)size);

		if (r < 0)
			return r;
	}
	return size < 0 ? -errno : TAKE_FD(to);
}

static int file_of_bytes(const char *name, const void *bytes, size_t size)
{
	_cleanup_close_ int fd = memfd_create(name, MFD_CLOEXEC);
	int r = fd < 0 ? -errno : write_all(fd, bytes, size);

	return r < 0 ? r : TAKE_FD(fd);
}

/* Every process of our word size has the same one. */
int vdso_open(void)
{
	uintptr_t address = getauxval(AT_SYSINFO_EHDR);
	struct proc_mapping mapping;
	int r = proc_find_address(0, address, &mapping);

	return r < 0 ? r : file_of_bytes("vdso", (const void *)address, mapping.end - address);
}

static int read_vdso_of(uint32_t pid)
{
	_cleanup_(proc_maps_done) struct proc_maps maps = {};
	_cleanup_close_ int memory = proc_open(pid, "mem", O_RDONLY);
	const struct proc_mapping *vdso =
		proc_maps_read(pid, &maps) < 0 ? NULL : proc_maps_find(&maps, maps.vdso);
	char bytes[READ_SIZE];
	ssize_t size;

	if (memory < 0 || !vdso)
		return -ENOENT;
	size = pread(memory, bytes, MIN(vdso->end - vdso->start, sizeof(bytes)), (off_t)vdso->start);
	return size < 0 ? -errno : file_of_bytes("vdso", bytes, (size_t)size);
}

/*
 * Only a 32-bit process has it. So we start a program that is all headers, under ptrace(), which stops it
 * before its first instruction.
 */
int vdso32_open(void)
{
	const struct {
		Elf32_Ehdr header;
		Elf32_Phdr segment;
	} program = {
		.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB,
	                               EV_CURRENT},
	                   .e_type = ET_EXEC,
	                   .e_machine = MACHINE_32,
	                   .e_version = EV_CURRENT,
	                   .e_entry = PROGRAM_ADDRESS,
	                   .e_phoff = sizeof(Elf32_Ehdr),
	                   .e_flags = FLAGS_32,
	                   .e_ehsize = sizeof(Elf32_Ehdr),
	                   .e_phentsize = sizeof(Elf32_Phdr),
	                   .e_phnum = 1},
		.segment = {.p_type = PT_LOAD,
	                    .p_vaddr = PROGRAM_ADDRESS,
	                    .p_filesz = sizeof(program),
	                    .p_memsz = sizeof(program),
	                    .p_flags = PF_R},
	};
	_cleanup_close_ int fd = file_of_bytes("program", &program, sizeof(program));
	pid_t pid = fd < 0 ? -1 : fork();
	int status, vdso;

	if (pid == 0) {
		sigset_t none;

		sigemptyset(&none);
		if (sigprocmask(SIG_SETMASK, &none, NULL) == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			fexecve(fd, (char *[]){"vdso32", NULL}, (char *[]){NULL});
		_exit(EXIT_FAILURE);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
		return -ENOENT;
	vdso = WSTOPSIG(status) == SIGTRAP ? read_vdso_of((uint32_t)pid) : -ENOENT;
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return vdso;
}

struct build_id vdso_build_id(void)
{
	_cleanup_close_ int fd = vdso_open();
	struct elfid found;

	return fd >= 0 && elfid_read(fd, &found) >= 0 ? found.id : (struct build_id){};
}

static int write_unpacked(struct archive *reader, int to)
{
	char block[READ_SIZE];
	int64_t total = 0;
	ssize_t size;
	int r = 0;

	while (r >= 0 && (size = libarchive.archive_read_data(reader, block, sizeof(block))) != 0) {
		if (size < 0)
			return -EBADMSG;
		total += size;
		r = total > MAX_MODULE_BYTES ? -EFBIG : write_all(to, block, (size_t)size);
	}
	return r;
}

static int unpack(int from)
{
	_cleanup_close_ int to = memfd_create("module", MFD_CLOEXEC);
	struct archive_entry *entry;
	struct archive *reader;
	int r = -EBADMSG;

	if (to < 0)
		return -errno;
	reader = libarchive.archive_read_new();
	if (!reader)
		return -ENOMEM;
	libarchive.archive_read_support_filter_gzip(reader);
	libarchive.archive_read_support_filter_xz(reader);
	libarchive.archive_read_support_filter_zstd(reader);
	libarchive.archive_read_support_format_raw(reader);
	if (libarchive.archive_read_open_fd(reader, from, READ_SIZE) == ARCHIVE_OK &&
	    libarchive.archive_read_next_header(reader, &entry) == ARCHIVE_OK)
		r = write_unpacked(reader, to);
	libarchive.archive_read_free(reader);
	return r < 0 ? r : TAKE_FD(to);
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

int module_open(const char *prefix, const char *path)
{
	char name[MODULE_NAME_SIZE], found[PATH_MAX], full[PATH_MAX];
	_cleanup_close_ int fd = -1;
	int r;

	/* perf records only "[name]" if it does not know the file's compression, such as zstd. */
	if (path[0] != '/') {
		if (!module_name(path, name) || find_module(name, &found) < 0)
			return -ENOENT;
		path = found;
	}
	fd = format_path(full, "%s%s", prefix, path) ?: file_open_regular(full);
	if (fd < 0 || !strstr(strrchr(path, '/'), ".ko."))
		return TAKE_FD(fd);
	r = libarchive_load();
	return r < 0 ? r : unpack(fd);
}
