/* SPDX-License-Identifier: GPL-2.0-only */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"
#include "lib/text.h"
#include "tests/helpers/image.h"
#include "tests/unit/scratch.h"

static struct elfid read_image(struct image image)
{
	_cleanup_close_ int fd = memfd_create("image", 0);
	struct elfid found;

	image_write(fd, &image);
	assert_int_equal(elfid_read(fd, &found), 0);
	return found;
}

static void reads_what_the_linker_wrote(void **state)
{
	_cleanup_close_ int fd = file_open_regular("/proc/self/exe");
	char hex[2 * BUILD_ID_MAX + 1];
	struct elfid found;

	assert_int_equal(elfid_read(fd, &found), 0);
	assert_string_equal(hex_encode(found.id.bytes, found.id.size, hex), LINKED_ID);
}

static void reads_each_class_order_and_size(void **state)
{
	for (unsigned int kind = 0; kind < 8; kind++)
		for (size_t size = 1; size <= 32; size++) {
			struct elfid found = read_image((struct image){.narrow = kind & 1,
			                                               .foreign = kind & 2,
			                                               .in_section = kind & 4,
			                                               .id_size = size,
			                                               .seed = 7});

			assert_int_equal(found.status, size <= 20 ? ELFID_FOUND : ELFID_TOO_LONG);
			assert_int_equal(found.id.size, MIN(size, 20));
			assert_true(is_image_id(found.id.bytes, found.id.size, 7));
		}
}

static void gives_the_reason(void **state)
{
	size_t last_fit = (size_t)sysconf(_SC_PAGESIZE) - 36;
	const struct {
		struct image image;
		enum reason reason;
	} cases[] = {
		{{.id_size = 20}, REASON_PAGE_NOT_CACHED},
		{{.id_size = 20, .note_at = last_fit}, REASON_PAGE_NOT_CACHED},
		{{.id_size = 20, .note_at = last_fit + 4}, REASON_NOTE_OUT_OF_REACH},
		{{.id_size = 20, .in_section = true}, REASON_NOTE_OUT_OF_REACH},
		{{.id_size = 20, .foreign = true}, REASON_NOTE_OUT_OF_REACH},
		{{.id_size = 21}, REASON_ID_TOO_LONG},
		{{.id_size = 0}, REASON_NO_ID},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct elfid found = read_image(cases[i].image);

		assert_string_equal(reason_name(elfid_reason(&found)), reason_name(cases[i].reason));
	}
}

static void a_cut_file_has_no_id(void **state)
{
	_cleanup_close_ int fd = memfd_create("image", 0);

	for (size_t size = image_write(fd, &(struct image){.id_size = 20}); size-- > 0;) {
		struct elfid found;

		assert_int_equal(ftruncate(fd, (off_t)size), 0);
		assert_int_equal(elfid_read(fd, &found), 0);
		assert_int_equal(found.id.size, 0);
		assert_int_equal(found.status, size < sizeof(Elf64_Ehdr) ? ELFID_NOT_ELF : ELFID_NONE);
	}
}

static void could_not_read_is_not_no_id(void **state)
{
	_cleanup_close_ int fd = open("file", O_WRONLY | O_CREAT, 0600), huge = memfd_create("image", 0);
	struct elfid found;

	image_write(fd, &(struct image){.id_size = 20});
	assert_int_equal(elfid_read(fd, &found), -EBADF);

	image_write(huge, &(struct image){.id_size = 20, .in_section = true});
	assert_int_equal(pwrite(huge, &(uint16_t){0}, 2, offsetof(Elf64_Ehdr, e_shnum)), 2);
	assert_int_equal(elfid_read(huge, &found), -EFBIG);
}

static void opens_regular_files_only(void **state)
{
	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_int_equal(file_open_regular("fifo"), -EBADFD);
	assert_int_equal(file_open_regular("/dev/null"), -EBADFD);
	assert_int_equal(file_open_regular("."), -EBADFD);
	assert_int_equal(file_open_regular("absent"), -ENOENT);
}

static void names_a_file_as_the_kernel_does(void **state)
{
	_cleanup_close_ int disk = open("file", O_RDWR | O_CREAT, 0600), memory = memfd_create("image", 0);

	for (const int *fd = (const int[]){disk, memory, -1}; *fd >= 0; fd++) {
		size_t size = image_write(*fd, &(struct image){.id_size = 20});
		void *address = mmap(NULL, size, PROT_READ, MAP_PRIVATE, *fd, 0);
		struct file_state identity;
		struct proc_mapping mapping;

		assert_int_equal(proc_find_address(0, (uintptr_t)address, &mapping), 0);
		assert_int_equal(file_identify(*fd, &identity), 0);
		assert_int_equal(identity.id.device, mapping.file.device);
		assert_int_equal(identity.id.inode, mapping.file.inode);
		assert_int_equal(identity.links == 0, *fd == memory);
		munmap(address, size);
	}
}

static void notices_a_change_since_it_looked(void **state)
{
	_cleanup_close_ int fd = open("file", O_RDWR | O_CREAT, 0600);
	struct file_state identity;
	struct elfid found;

	image_write(fd, &(struct image){.id_size = 20, .seed = 1});
	assert_int_equal(file_identify(fd, &identity), 0);
	assert_int_equal(file_read_id(fd, &identity, &found), 0);
	usleep(30000);
	image_write(fd, &(struct image){.id_size = 20, .seed = 2});
	assert_int_equal(file_read_id(fd, &identity, &found), -ESTALE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_what_the_linker_wrote),
		cmocka_unit_test(reads_each_class_order_and_size),
		cmocka_unit_test(gives_the_reason),
		cmocka_unit_test(a_cut_file_has_no_id),
		scratch_test(could_not_read_is_not_no_id),
		scratch_test(opens_regular_files_only),
		scratch_test(names_a_file_as_the_kernel_does),
		scratch_test(notices_a_change_since_it_looked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
