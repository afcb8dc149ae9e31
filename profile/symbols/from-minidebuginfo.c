/* SPDX-License-Identifier: GPL-2.0-only */
/* libdw can unpack it too, but to any size. */
#include <lzma.h>
#include <sys/mman.h>

#include "profile/symbols/from-elf.h"

#include "lib/write-all.h"

#define UNPACK_STEP (32 << 10)

int minidebuginfo_open(Elf *binary)
{
	GElf_Shdr section;
	Elf_Data *packed = elf_section_data(elf_section_named(binary, ".gnu_debugdata", &section));
	_cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	_cleanup_close_ int fd = -1;
	uint8_t block[UNPACK_STEP];
	lzma_ret status;

	if (!packed)
		return -ENOENT;
	fd = memfd_create("minidebuginfo", MFD_CLOEXEC);
	if (fd < 0)
		return -errno;

	status = lzma_stream_decoder(&stream, MINIDEBUGINFO_MAX_SIZE, 0);
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK) {
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		status = lzma_code(&stream, LZMA_FINISH);
		if (stream.total_out > MINIDEBUGINFO_MAX_SIZE)
			return -EFBIG;
		if (write_all(fd, block, sizeof(block) - stream.avail_out) < 0)
			return -ENOMEM;
	}
	return status == LZMA_STREAM_END ? TAKE_FD(fd) : -EBADMSG;
}
