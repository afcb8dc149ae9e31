/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/copy.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sodium.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "lib/clock.h"

#define PIECE_BYTES (256 << 10)
#define HOLE_BYTES (16 << 10)
#define DIRECT_ALIGNMENT 4096

struct file_reader {
	int fd;
	int direct; /* the same file with O_DIRECT, or an error */
	bool tried_direct;
	uint8_t *piece;
};

static void file_reader_done(struct file_reader *reader)
{
	closep(&reader->direct);
	free(reader->piece);
}

static bool read_cached(const struct file_reader *reader, uint64_t offset, size_t size)
{
	return preadv2(reader->fd, &(struct iovec){reader->piece, size}, 1, (off_t)offset, RWF_NOWAIT) ==
	       (ssize_t)size;
}

static bool read_direct(struct file_reader *reader, uint64_t offset, size_t size)
{
	/* The flag belongs to the open file, which the caller may share. */
	if (!TAKE_VALUE(reader->tried_direct, true)) {
		reader->direct = file_reopen_regular(reader->fd);
		if (reader->direct >= 0)
			(void)fcntl(reader->direct, F_SETFL, O_DIRECT);
	}
	return reader->direct >= 0 &&
	       pread(reader->direct, reader->piece, PIECE_BYTES, (off_t)offset) >= (ssize_t)size;
}

/*
 * Dropping pages after a plain read would also drop those that were cached before. So a cold piece is read
 * past the cache. Newer kernels fetch what RWF_NOWAIT misses, and that is why one byte is tried first.
 */
static int read_piece(struct file_reader *reader, uint64_t offset, size_t size)
{
	if (read_cached(reader, offset + size - 1, 1) && read_cached(reader, offset, size))
		return 0;
	if (read_direct(reader, offset, size))
		return 0;

	for (size_t done = 0; done < size;) {
		ssize_t count = pread(reader->fd, reader->piece + done, size - done, (off_t)(offset + done));

		if (count <= 0)
			return count < 0 ? -errno : -ESTALE;
		done += (size_t)count;
	}
	return 0;
}

static size_t length_of_run(const uint8_t *bytes, size_t size, bool zeros)
{
	size_t length = 0;

	while (length < size) {
		size_t block = MIN(size - length, HOLE_BYTES);

		if ((bytes[length] == 0 && memcmp(bytes + length, bytes + length + 1, block - 1) == 0) !=
		    zeros)
			break;
		length += block;
	}
	return length;
}

static int write_sparsely(int to, const uint8_t *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; (done += length_of_run(bytes + done, size - done, true)) < size;) {
		ssize_t count = pwrite(to, bytes + done, length_of_run(bytes + done, size - done, false),
		                       (off_t)(offset + done));

		if (count < 0)
			return -errno;
		done += (size_t)count;
	}
	return 0;
}

static int copy_and_hash(struct file_reader *reader, int to, uint64_t size,
                         const struct file_copy_options *options, struct content_hash *ret)
{
	crypto_generichash_state state;

	crypto_generichash_init(&state, NULL, 0, sizeof(ret->bytes));
	for (uint64_t offset = 0; offset < size; offset += PIECE_BYTES) {
		size_t length = MIN(size - offset, PIECE_BYTES);
		int r = options->advance ? options->advance(length, options->userdata) : 0;

		if (r >= 0)
			r = read_piece(reader, offset, length);
		if (r >= 0 && to >= 0)
			r = write_sparsely(to, reader->piece, length, offset);
		if (r < 0)
			return r;
		crypto_generichash_update(&state, reader->piece, length);
	}
	crypto_generichash_final(&state, ret->bytes, sizeof(ret->bytes));
	return to >= 0 && ftruncate(to, (off_t)size) < 0 ? -errno : 0;
}

enum file_change {
	CHANGE_NONE,
	CHANGE_UNCERTAIN, /* the stamps moved, as after an unlink or an append */
	CHANGE_CERTAIN,
};

static enum file_change find_change(const struct file_state *before, const struct stat *now,
                                    const struct file_copy_options *options)
{
	if ((uint64_t)now->st_size != before->size || timespec_ns(&now->st_mtim) != before->mtime_ns)
		return options->may_grow && (uint64_t)now->st_size >= before->size ? CHANGE_UNCERTAIN
		                                                                   : CHANGE_CERTAIN;
	if (timespec_ns(&now->st_ctim) == before->ctime_ns || options->ctime_may_move)
		return CHANGE_NONE;
	/* A second reading shows that the copy is not torn, but not that it is the version that was judged.
	 */
	return options->state ? CHANGE_CERTAIN : CHANGE_UNCERTAIN;
}

static int prove_unchanged(struct file_reader *reader, const struct file_state *before,
                           const struct file_copy_options *options, const struct content_hash *hash)
{
	struct content_hash again;
	enum file_change change;
	struct stat status;
	int r;

	if (fstat(reader->fd, &status) < 0)
		return -errno;
	change = find_change(before, &status, options);
	if (change != CHANGE_UNCERTAIN)
		return change == CHANGE_NONE ? 0 : -ESTALE;

	r = copy_and_hash(reader, -1, before->size, &(struct file_copy_options){}, &again);
	return r < 0 ? r : memcmp(&again, hash, sizeof(again)) == 0 ? 0 : -ESTALE;
}

int file_copy(int from, int to, const struct file_copy_options *options, struct content_hash *ret_hash)
{
	static const struct file_copy_options defaults;
	_cleanup_(file_reader_done) struct file_reader reader = {.fd = from, .direct = -1};
	struct content_hash hash;
	struct file_state before;
	struct stat status;
	int r;

	assert(from >= 0);
	options = options ?: &defaults;

	if (sodium_init() < 0)
		return -EIO;
	if (fstat(from, &status) < 0)
		return -errno;
	before = options->state ? *options->state
	                        : (struct file_state){.size = (uint64_t)status.st_size,
	                                              .mtime_ns = timespec_ns(&status.st_mtim),
	                                              .ctime_ns = timespec_ns(&status.st_ctim)};
	if (find_change(&before, &status, options) == CHANGE_CERTAIN)
		return -ESTALE;
	if (options->max_size > 0 && before.size > options->max_size)
		return -EFBIG;

	reader.piece = aligned_alloc(DIRECT_ALIGNMENT, PIECE_BYTES);
	if (!reader.piece)
		return -ENOMEM;
	(void)posix_fadvise(from, 0, 0, POSIX_FADV_RANDOM);

	/* A clone shares blocks, but unlike a hard link it keeps its content when the original is written. */
	if (to >= 0 && !options->may_grow && ioctl(to, FICLONE, from) == 0)
		to = -1;
	r = copy_and_hash(&reader, to, before.size, options, &hash);
	(void)posix_fadvise(from, 0, 0, POSIX_FADV_NORMAL);
	if (r >= 0)
		r = prove_unchanged(&reader, &before, options, &hash);
	if (r >= 0 && ret_hash)
		*ret_hash = hash;
	return r;
}
