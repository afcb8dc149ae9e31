/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/copy.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sodium.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "lib/clock.h"
#include "lib/fileid/rule.h"
#include "lib/nameless.h"

#define PIECE_BYTES (256 << 10)
#define HOLE_BYTES 4096
/* A copy has at most two of these in the page cache. */
#define WINDOW_BYTES (4 << 20)
#define DIRECT_ALIGNMENT 4096
#define WORTH_WAITING_BYTES (64 << 10)

struct file_reader {
	int fd;
	int direct; /* the same file with O_DIRECT, or an error */
	bool tried_direct;
	bool is_cold;
	uint8_t *piece;
};

/* `piece` is NULL when out of memory. */
static struct file_reader file_reader_make(int fd)
{
	(void)posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	return (struct file_reader){
		.fd = fd, .direct = -1, .piece = aligned_alloc(DIRECT_ALIGNMENT, PIECE_BYTES)};
}

static void file_reader_done(struct file_reader *reader)
{
	(void)posix_fadvise(reader->fd, 0, 0, POSIX_FADV_NORMAL);
	closep(&reader->direct);
	free(reader->piece);
}

static long blocks_read(void)
{
	struct rusage usage = {};

	(void)getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_inblock;
}

/* RWF_NOWAIT still starts to fetch what it misses, and to read ahead. A fast disk hides that from the result.
 */
static bool read_cached(struct file_reader *reader, uint64_t offset, size_t size)
{
	const long before = blocks_read();
	bool whole = preadv2(reader->fd, &(struct iovec){reader->piece, size}, 1, (off_t)offset,
	                     RWF_NOWAIT) == (ssize_t)size;

	reader->is_cold = !whole || blocks_read() != before;
	return whole;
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
 * Dropping pages after a plain read would also drop those that were cached before. So from the first cold
 * piece on, the file is read past the cache.
 */
static int read_piece(struct file_reader *reader, uint64_t offset, size_t size)
{
	if ((!reader->is_cold && read_cached(reader, offset, size)) || read_direct(reader, offset, size))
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

/* Some file systems refuse the flag, and some this alignment. */
static int write_piece(int to, const uint8_t *bytes, size_t size, uint64_t offset, bool directly)
{
	size_t done = 0;

	if (directly && size >= WORTH_WAITING_BYTES && fcntl(to, F_SETFL, O_DIRECT) == 0) {
		const size_t aligned = size - size % DIRECT_ALIGNMENT;
		int r = write_sparsely(to, bytes, aligned, offset);

		(void)fcntl(to, F_SETFL, 0);
		if (r < 0 && r != -EINVAL)
			return r;
		done = r < 0 ? 0 : aligned;
	}
	return write_sparsely(to, bytes + done, size - done, offset + done);
}

/* Starts to write the window that ends at `end`, and drops the one before it from the page cache. */
static int write_behind(int to, uint64_t end)
{
	const unsigned int wait =
		SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	const off_t last = (off_t)end - WINDOW_BYTES;

	(void)sync_file_range(to, last, WINDOW_BYTES, SYNC_FILE_RANGE_WRITE);
	if (last == 0)
		return 0;
	/* Waiting uses up the error that a later fsync() would have told. */
	if (sync_file_range(to, last - WINDOW_BYTES, WINDOW_BYTES, wait) < 0 &&
	    (errno == EIO || errno == ENOSPC))
		return -errno;
	(void)posix_fadvise(to, last - WINDOW_BYTES, WINDOW_BYTES, POSIX_FADV_DONTNEED);
	return 0;
}

/* `counts` says whether the caller's progress includes these bytes. */
static int copy_and_hash(int from, int to, uint64_t size, const struct file_copy_options *options,
                         bool counts, struct content_hash *ret)
{
	_cleanup_(file_reader_done) struct file_reader reader = file_reader_make(from);
	crypto_generichash_state state;
	int r = 0;

	if (!reader.piece)
		return -ENOMEM;
	crypto_generichash_init(&state, NULL, 0, sizeof(ret->bytes));
	for (uint64_t offset = 0; offset < size && r >= 0; offset += PIECE_BYTES) {
		size_t length = MIN(size - offset, PIECE_BYTES);

		r = options->advance ? options->advance(counts ? length : 0, options->userdata) : 0;
		if (r >= 0)
			r = read_piece(&reader, offset, length);
		if (r >= 0)
			crypto_generichash_update(&state, reader.piece, length);
		if (r >= 0 && to >= 0)
			r = write_piece(to, reader.piece, length, offset, options->writes_directly);
		if (r >= 0 && to >= 0 && (offset + length) % WINDOW_BYTES == 0)
			r = write_behind(to, offset + length);
	}
	crypto_generichash_final(&state, ret->bytes, sizeof(ret->bytes));
	return MIN(r, 0);
}

static int compare(int from, int copy, uint64_t size, const struct file_copy_options *options, bool counts)
{
	_cleanup_(file_reader_done) struct file_reader ours = file_reader_make(from),
						       theirs = file_reader_make(copy);
	int r = ours.piece && theirs.piece ? 0 : -ENOMEM;

	for (uint64_t offset = 0; offset < size && r >= 0; offset += PIECE_BYTES) {
		size_t length = MIN(size - offset, PIECE_BYTES);

		r = options->advance ? options->advance(counts ? length : 0, options->userdata) : 0;
		if (r >= 0)
			r = read_piece(&ours, offset, length) ?: read_piece(&theirs, offset, length);
		if (r >= 0 && memcmp(ours.piece, theirs.piece, length) != 0)
			r = -ESTALE;
	}
	return MIN(r, 0);
}

static int transfer(int from, int to, uint64_t size, const struct file_copy_options *options,
                    struct content_hash *ret)
{
	/* A clone shares blocks, but unlike a hard link it keeps its content when the original is written. */
	const bool cloned =
		to >= 0 && !options->may_grow && proc_is_mounted() && ioctl(to, FICLONE, from) == 0;
	_cleanup_close_ int clone = -1;

	if (to >= 0 && ftruncate(to, (off_t)size) < 0)
		return -errno;
	if (!cloned)
		return copy_and_hash(from, to, size, options, true, ret);
	/* The hash must be the copy's, whatever is done to the original meanwhile. */
	clone = file_reopen_regular(to);
	return clone < 0 ? clone : copy_and_hash(clone, -1, size, options, true, ret);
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
	/* A second reading shows that the copy is not torn, but not that it is the judged version. */
	return options->state ? CHANGE_CERTAIN : CHANGE_UNCERTAIN;
}

struct file_before {
	struct file_state state;
	bool unsettled;
};

static int look_before(int from, const struct file_copy_options *options, struct file_before *ret)
{
	struct stat status;

	assert(from >= 0);

	if (fstat(from, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EBADFD;
	ret->state = options->state ? *options->state
	                            : (struct file_state){.size = (uint64_t)status.st_size,
	                                                  .mtime_ns = timespec_ns(&status.st_mtim),
	                                                  .ctime_ns = timespec_ns(&status.st_ctim)};
	if (find_change(&ret->state, &status, options) == CHANGE_CERTAIN)
		return -ESTALE;
	if (options->max_size > 0 && ret->state.size > options->max_size)
		return -EFBIG;
	/* A write in the same tick of the clock as the last one would leave the stamps as they are. */
	ret->unsettled = ctime_is_unsettled(ret->state.ctime_ns, file_clock_lag(), now_ns(CLOCK_REALTIME));
	return 0;
}

/* Returns 0 if the file has not changed, 1 if only a second reading can show that, or a negative errno. */
static int look_after(int from, const struct file_copy_options *options, const struct file_before *before)
{
	enum file_change change;
	struct stat status;

	if (fstat(from, &status) < 0)
		return -errno;
	change = find_change(&before->state, &status, options);
	return change == CHANGE_CERTAIN ? -ESTALE : change == CHANGE_UNCERTAIN || before->unsettled;
}

int file_copy(int from, int to, const struct file_copy_options *options, struct content_hash *ret_hash)
{
	static const struct file_copy_options defaults;
	struct content_hash hash, again;
	struct file_before before = {};
	int r;

	options = options ?: &defaults;
	if (sodium_init() < 0)
		return -EIO;
	r = look_before(from, options, &before);
	if (r >= 0)
		r = transfer(from, to, before.state.size, options, &hash);
	if (r >= 0)
		r = look_after(from, options, &before);
	if (r > 0) {
		r = copy_and_hash(from, -1, before.state.size, options, false, &again);
		if (r >= 0 && memcmp(&again, &hash, sizeof(hash)) != 0)
			return -ESTALE;
	}
	if (r >= 0 && ret_hash)
		*ret_hash = hash;
	return r;
}

int file_check_copy(int from, int copy, const struct file_copy_options *options)
{
	struct file_before before = {};
	struct stat status;
	int r = look_before(from, options, &before);

	if (r < 0)
		return r;
	if (fstat(copy, &status) < 0 || (uint64_t)status.st_size != before.state.size)
		return -ESTALE;
	r = compare(from, copy, before.state.size, options, true) ?: look_after(from, options, &before);
	return r > 0 ? compare(from, copy, before.state.size, options, false) : r;
}
