/* SPDX-License-Identifier: GPL-2.0-only */
/* b2sum and cmp judge a copy, and mincore() the page cache. */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/clock.h"
#include "lib/fileid/copy.h"
#include "tests/unit/scratch.h"

#define MIB ((off_t)1 << 20)

static int from = -1, to = -1;

static void fill(off_t offset, off_t size)
{
	char block[4096];

	for (off_t done = 0; done < size; done += (off_t)sizeof(block)) {
		size_t length = MIN(sizeof(block), (size_t)(size - done));

		memset(block, (int)(1 + done / 4096 % 251), length);
		assert_int_equal(pwrite(from, block, length, offset + done), length);
	}
}

static void begin(off_t size)
{
	closep(&from);
	closep(&to);
	unlink("from");
	unlink("to");
	from = open("from", O_RDWR | O_CREAT, 0600);
	to = open("to", O_RDWR | O_CREAT, 0600);
	fill(0, size);
}

static void wait_for_next_stamp(void)
{
	usleep((useconds_t)(file_clock_lag() / NS_PER_USEC));
}

static void assert_copied(const struct content_hash *hash)
{
	char command[256], hex[CONTENT_HASH_HEX_SIZE];

	snprintf(command, sizeof(command), "cmp from to && b2sum -l 256 from | grep -q '^%s '",
	         content_hash_format(hash, hex));
	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
}

static off_t cached_bytes(int fd, off_t size)
{
	const off_t page = sysconf(_SC_PAGESIZE);
	_cleanup_free_ unsigned char *pages = malloc((size_t)(size / page));
	void *mapping = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0);
	off_t bytes = 0;

	assert_int_equal(mincore(mapping, (size_t)size, pages), 0);
	munmap(mapping, (size_t)size);
	for (off_t i = 0; i < size / page; i++)
		bytes += (pages[i] & 1) * page;
	return bytes;
}

static void every_size_is_copied_whole(void **state)
{
	const off_t sizes[] = {0, 1, 4095, 4096, 100000, (256 << 10) + 1, 8 * MIB, 9 * MIB - 1};
	struct content_hash hash, only_hash;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		const struct file_copy_options options = {.writes_directly = i % 2};

		begin(sizes[i / 2]);
		assert_int_equal(file_copy(from, to, &options, &hash), 0);
		assert_copied(&hash);
		assert_int_equal(file_copy(from, -1, NULL, &only_hash), 0);
		assert_memory_equal(&hash, &only_hash, sizeof(hash));
		assert_int_equal(file_check_copy(from, to, &options), 0);
	}
}

static void holes_stay_holes(void **state)
{
	struct stat original, copy;
	struct content_hash hash;

	begin(0);
	for (off_t offset = 8192; offset < 2 * MIB; offset += 8192)
		fill(offset, 100);
	assert_int_equal(ftruncate(from, 16 * MIB + 5), 0);
	for (int directly = 0; directly < 2; directly++) {
		assert_int_equal(ftruncate(to, 0), 0);
		assert_int_equal(
			file_copy(from, to, &(struct file_copy_options){.writes_directly = directly}, &hash),
			0);
		assert_copied(&hash);
		assert_int_equal(fstat(from, &original) | fstat(to, &copy), 0);
		assert_in_range(copy.st_blocks, 0, original.st_blocks + 64);
	}
}

static void the_page_cache_stays_as_it_was(void **state)
{
	const off_t size = 96 * MIB, hot = 64 << 10;
	_cleanup_free_ char *bytes = malloc(hot);
	struct content_hash hash;
	off_t before;

	begin(size);
	assert_int_equal(fsync(from) | posix_fadvise(from, 0, 0, POSIX_FADV_DONTNEED), 0);
	if (cached_bytes(from, size) > 0)
		skip(); /* a file system in memory */
	/* This leaves a page whose next reader sets off more reading ahead. */
	assert_int_equal(pread(from, bytes, hot, 0), hot);
	before = cached_bytes(from, size);

	assert_int_equal(file_copy(from, to, NULL, &hash), 0);
	assert_int_equal(file_copy(from, -1, NULL, NULL), 0);
	assert_int_equal(cached_bytes(from, hot), hot);
	assert_in_range(cached_bytes(from, size), before, before + 8 * MIB);
	assert_in_range(cached_bytes(to, size), 0, 8 * MIB);
	assert_copied(&hash);
}

static unsigned int pieces;

/* Runs a shell line once the first piece has been copied. */
static int meddle(uint64_t bytes, void *line)
{
	if (++pieces != 2)
		return 0;
	wait_for_next_stamp();
	return system(line) == 0 ? 0 : -ECANCELED; /* NOLINT(cert-env33-c) */
}

static int copy_despite(const char *line, struct file_copy_options options, bool judged)
{
	struct file_state state;

	begin(MIB);
	assert_int_equal(file_identify(from, &state), 0);
	pieces = 0;
	options.state = judged ? &state : NULL;
	options.advance = meddle;
	options.userdata = (void *)line;
	return file_copy(from, to, &options, NULL);
}

#define OVERWRITE "printf x | dd of=from conv=notrunc status=none"
#define HIDDEN_OVERWRITE "touch -r from then; " OVERWRITE "; touch -r then from"

static void a_change_is_noticed(void **state)
{
	const struct file_copy_options plain = {};

	assert_int_equal(copy_despite(OVERWRITE, plain, false), -ESTALE);
	assert_int_equal(copy_despite(HIDDEN_OVERWRITE, plain, false), -ESTALE);
	assert_int_equal(copy_despite("truncate -s 5 from", plain, false), -ESTALE);
	assert_int_equal(copy_despite("echo more >>from", plain, false), -ESTALE);
	assert_int_equal(copy_despite("false", plain, false), -ECANCELED);
}

static void a_copy_that_differs_or_is_outdated_fails_its_check(void **state)
{
	const char *const lines[] = {OVERWRITE, (HIDDEN_OVERWRITE), "echo more >>from",
	                             "printf x | dd of=to bs=1 seek=1048575 status=none",
	                             "truncate -s 600000 to"};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		const struct file_copy_options options = {.advance = meddle, .userdata = (void *)lines[i]};

		begin(MIB);
		assert_int_equal(file_copy(from, to, NULL, NULL), 0);
		pieces = 0;
		assert_int_equal(file_check_copy(from, to, &options), -ESTALE);
		assert_int_equal(file_check_copy(from, to, &(struct file_copy_options){}), -ESTALE);
	}
}

static void an_unlink_harms_only_a_judged_version(void **state)
{
	assert_int_equal(copy_despite("rm from", (struct file_copy_options){}, false), 0);
	assert_int_equal(copy_despite("rm from", (struct file_copy_options){}, true), -ESTALE);
	assert_int_equal(copy_despite("rm from", (struct file_copy_options){.ctime_may_move = true}, true),
	                 0);
}

static void a_growing_file_is_copied_as_it_began(void **state)
{
	const struct file_copy_options growing = {.may_grow = true};

	assert_int_equal(copy_despite("echo more >>from", growing, false), 0);
	assert_int_equal(lseek(to, 0, SEEK_END), MIB);
	assert_int_equal(copy_despite(OVERWRITE, growing, false), -ESTALE);
}

static void what_cannot_be_copied_is_refused(void **state)
{
	_cleanup_close_ int device = open("/dev/null", O_RDWR);

	begin(101);
	assert_int_equal(file_copy(from, to, &(struct file_copy_options){.max_size = 100}, NULL), -EFBIG);
	assert_int_equal(file_copy(device, to, NULL, NULL), -EBADFD);
	assert_int_equal(lseek(to, 0, SEEK_END), 0);
	assert_int_equal(file_copy(from, to, &(struct file_copy_options){.max_size = 101}, NULL), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_size_is_copied_whole),
		scratch_test(holes_stay_holes),
		scratch_test(the_page_cache_stays_as_it_was),
		scratch_test(a_change_is_noticed),
		scratch_test(a_copy_that_differs_or_is_outdated_fails_its_check),
		scratch_test(an_unlink_harms_only_a_judged_version),
		scratch_test(a_growing_file_is_copied_as_it_began),
		scratch_test(what_cannot_be_copied_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
