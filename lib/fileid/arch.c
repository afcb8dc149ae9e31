/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/arch.h"

#include <elf.h>
#include <endian.h>
#include <fnmatch.h>

#include "lib/macro.h"

/* A 64-bit kernel also runs the programs of its 32-bit relative. */
static const struct {
	const char *pattern;
	uint16_t machine, relative;
} arches[] = {
	{"x86_64", EM_X86_64, EM_386},
	{"i?86", EM_386},
	{"aarch64*", EM_AARCH64, EM_ARM},
	{"arm64", EM_AARCH64, EM_ARM},
	{"armv*", EM_ARM},
	{"ppc64*", EM_PPC64, EM_PPC},
	{"ppc", EM_PPC},
	{"s390*", EM_S390},
	{"riscv*", EM_RISCV},
	{"loongarch*", EM_LOONGARCH},
	{"mips*", EM_MIPS},
};

bool file_is_of_other_arch(int fd, const char *arch)
{
	Elf32_Ehdr header; /* e_machine has the same place in both classes */
	uint16_t machine;

	if (!arch || pread(fd, &header, sizeof(header), 0) != (ssize_t)sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	machine = header.e_ident[EI_DATA] == ELFDATA2MSB ? be16toh(header.e_machine)
	                                                 : le16toh(header.e_machine);

	for (size_t i = 0; i < ARRAY_SIZE(arches); i++)
		if (fnmatch(arches[i].pattern, arch, 0) == 0)
			return machine != arches[i].machine && machine != arches[i].relative;
	return false;
}
