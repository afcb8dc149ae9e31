/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/binary.h"

#include <gelf.h>
#include <sys/stat.h>

#include "lib/fileid/elfid.h"
#include "profile/cache/paths.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

DEFINE_CLEANUP(Elf *, elf_end)

int binary_require_id(int fd, const struct build_id *id)
{
	_cleanup_close_ int owned = fd;
	struct elfid found;
	int r;

	if (fd < 0)
		return fd;
	r = elfid_read(fd, &found);
	if (r < 0)
		return r;
	return build_id_compare(&found.id, id) == 0 ? TAKE_FD(owned) : -ESTALE;
}

/* elfid_read() has been through the file before, and has refused one with too many sections. */
static bool find_section(int fd, const char *name, GElf_Shdr *ret)
{
	_cleanup_(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Elf_Scn *section = NULL;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return false;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, ret)) {
		const char *found = elf_strptr(elf, names, ret->sh_name);

		if (found && streq(found, name) && ret->sh_type != SHT_NOBITS)
			return true;
	}
	return false;
}

bool binary_has_symbols(int fd)
{
	GElf_Shdr section;

	return find_section(fd, ".symtab", &section);
}

int binary_open_debug_file(int fd, const struct build_id *id, int root_fd, const char *path)
{
	/* What comes before and after the binary's directory. */
	static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_DIRECTORY, ""}};
	char hex[BUILD_ID_HEX_SIZE], link[NAME_MAX + 1] = {}, candidate[PATH_MAX];
	const char *slash = strrchr(path, '/');
	GElf_Shdr section;
	int found;

	hex_encode(id->bytes, id->size, hex);
	snprintf(candidate, sizeof(candidate), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", hex, hex + 2);
	found = binary_require_id(open_in_root(root_fd, candidate), id);
	if (found >= 0)
		return found;

	if (!slash || !find_section(fd, ".gnu_debuglink", &section) ||
	    pread(fd, link, MIN(section.sh_size, NAME_MAX), (off_t)section.sh_offset) <= 0)
		return -ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (format_path(candidate, "%s%.*s%s/%s", places[i][0], (int)(slash - path), path,
		                places[i][1], link) < 0)
			continue;
		found = binary_require_id(open_in_root(root_fd, candidate), id);
		/* The link may have the name of the binary itself. */
		if (found >= 0 && binary_has_symbols(found))
			return found;
		closep(&found);
	}
	return -ENOENT;
}
