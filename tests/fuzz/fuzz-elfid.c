/* SPDX-License-Identifier: GPL-2.0-only */
#include <sys/mman.h>

#include "lib/fileid/elfid.h"
#include "lib/macro.h"
#include "tests/helpers/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * The first byte picks a valid file, or none, and the rest is XORed over it. That gets past libelf's
 * checks of the header, which the fuzzer cannot see, without a corpus.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("input", 0);
	uint8_t file[8192] = {};
	size_t file_size = 0;
	struct elfid found;

	if (size == 0 || size > sizeof(file))
		return 0;
	if (data[0] != 0) {
		file_size = image_write(
			fd, &(struct image){data[0] & 1, data[0] & 2, data[0] & 4, 0, data[0] >> 3});
		if (pread(fd, file, file_size, 0) < 0)
			abort();
	}
	for (size_t i = 1; i < size; i++)
		file[i - 1] ^= data[i];
	file_size = MAX(file_size, size - 1);
	if (pwrite(fd, file, file_size, 0) < 0)
		abort();

	if (elfid_read(fd, &found) < 0)
		return 0;
	if (found.id.size > BUILD_ID_MAX ||
	    (found.id.size > 0) != (found.status == ELFID_FOUND || found.status == ELFID_TOO_LONG) ||
	    !memmem(file, file_size, found.id.bytes, found.id.size))
		abort();
	return 0;
}
