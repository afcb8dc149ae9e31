/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/specimen.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "lib/text.h"

#define EVICTION_TRIES 5

struct note {
	ElfW(Nhdr) header;
	char name[4];
	uint8_t build_id[BUILD_ID_MAX];
};

struct image {
	ElfW(Ehdr) header;
	ElfW(Phdr) segment;
	struct note note;
};

static int write_image(struct specimen *specimen)
{
	struct image image;
	ssize_t size;

	memset(&image, 0, sizeof(image));
	image.header = (ElfW(Ehdr)){
		.e_ident = ELFMAG,
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct image, segment),
		.e_ehsize = sizeof(image.header),
		.e_phentsize = sizeof(image.segment),
		.e_phnum = 1,
	};
	image.header.e_ident[EI_CLASS] = __ELF_NATIVE_CLASS == 64 ? ELFCLASS64 : ELFCLASS32;
	image.header.e_ident[EI_DATA] = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
	image.header.e_ident[EI_VERSION] = EV_CURRENT;
	image.segment = (ElfW(Phdr)){
		.p_type = PT_NOTE,
		.p_offset = offsetof(struct image, note),
		.p_filesz = sizeof(image.note),
		.p_align = 4,
	};
	image.note = (struct note){{sizeof(image.note.name), BUILD_ID_MAX, NT_GNU_BUILD_ID}, "GNU"};
	if (getrandom(image.note.build_id, BUILD_ID_MAX, 0) < 0)
		return -errno;
	hex_encode(image.note.build_id, BUILD_ID_MAX, specimen->build_id);

	size = write(specimen->fd, &image, sizeof(image));
	return size == sizeof(image) ? 0 : size < 0 ? -errno : -ENOSPC;
}

int specimen_new(const char *directory, struct specimen **ret)
{
	_cleanup_(specimen_freep) struct specimen *specimen = NULL;
	char path[PATH_MAX];
	int r;

	if (snprintf(path, sizeof(path), "%s/buildidctl-selftest-XXXXXX", directory) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	specimen = calloc(1, sizeof(*specimen));
	if (!specimen)
		return -ENOMEM;
	specimen->fd = mkostemp(path, O_CLOEXEC);
	if (specimen->fd < 0 || unlink(path) < 0)
		return -errno;
	strncpy(specimen->name, path + strlen(directory) + 1, sizeof(specimen->name) - 1);

	r = write_image(specimen);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(specimen);
	return 0;
}

void specimen_free(struct specimen *specimen)
{
	if (!specimen)
		return;
	if (specimen->mapping)
		munmap(specimen->mapping, sizeof(struct image));
	closep(&specimen->fd);
	free(specimen);
}

/* A mapping that is not executable makes no record. */
static int is_cached(int fd)
{
	void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	unsigned char resident;
	int r;

	if (mapping == MAP_FAILED)
		return -errno;
	r = mincore(mapping, 1, &resident) < 0 ? -errno : resident & 1;
	munmap(mapping, 1);
	return r;
}

int specimen_evict(const struct specimen *specimen)
{
	for (int tries = 0; tries < EVICTION_TRIES; tries++) {
		int r;

		if (fsync(specimen->fd) < 0)
			return -errno;
		r = posix_fadvise(specimen->fd, 0, 0, POSIX_FADV_DONTNEED);
		if (r != 0)
			return -r;
		r = is_cached(specimen->fd);
		if (r <= 0)
			return r;
	}
	return -EBUSY;
}

int specimen_map(struct specimen *specimen)
{
	void *mapping = mmap(NULL, sizeof(struct image), PROT_READ | PROT_EXEC, MAP_PRIVATE, specimen->fd, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	specimen->mapping = mapping;
	return 0;
}
