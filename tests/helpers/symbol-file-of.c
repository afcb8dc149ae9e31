/* SPDX-License-Identifier: GPL-2.0-only */
/* symbol-file-of BINARY SYMBOL-FILE: writes the functions that we find in the binary itself, for nm to list.
 */
#include <err.h>
#include <fcntl.h>

#include "lib/fileid/elf-file.h"
#include "profile/symbols/from-elf.h"
#include "profile/symbols/from-go.h"
#include "profile/symbols/symbol-file.h"

int main(int argc, char **argv)
{
	_cleanup_(symbol_table_done) struct symbol_table table = {};
	_cleanup_elf_file_ struct elf_file binary = {};
	struct elf_layout layout = {};
	_cleanup_close_ int in = argc == 3 ? open(argv[1], O_RDONLY) : -1;
	_cleanup_close_ int out = argc == 3 ? creat(argv[2], 0644) : -1;
	bool failed = out < 0 || elf_file_open(in, &binary) < 0 || elf_layout_read(binary.elf, &layout) < 0 ||
	              symbols_from_elf(binary.elf, binary.elf, &table) < 0 ||
	              symbols_from_plt(binary.elf, &table) < 0 ||
	              (elf_may_be_go(binary.elf) && symbols_from_go(binary.elf, &layout, &table) < 0) ||
	              symbol_table_seal(&table) < 0 ||
	              symbol_file_write(&table, &layout, &binary.id.id, out) < 0;

	if (failed)
		warnx("failed");
	free(layout.loads);
	return failed;
}
