/* SPDX-License-Identifier: GPL-2.0-only */
/* Mounts a file system in which every name is a file that can be opened and mapped, and no read ends. */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "lib/macro.h"

#define VALID_SECONDS 3600

static int device;

static void reply(const struct fuse_in_header *request, int error, void *body, size_t size)
{
	struct fuse_out_header header = {sizeof(header) + size, error, request->unique};

	if (writev(device, (struct iovec[]){{&header, sizeof(header)}, {body, size}}, 2) < 0 &&
	    errno != ENOENT)
		err(1, "reply");
}

#define REPLY(request, type, ...) reply(request, 0, &(struct type){__VA_ARGS__}, sizeof(struct type))

static struct fuse_attr attributes(uint64_t node)
{
	return (struct fuse_attr){
		.ino = node,
		.size = 4096,
		.nlink = 1,
		.mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
	};
}

static void serve(const struct fuse_in_header *request)
{
	static uint64_t last_node = FUSE_ROOT_ID;

	switch (request->opcode) {
	case FUSE_INIT:
		REPLY(request, fuse_init_out, .major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = 4096);
		break;
	case FUSE_LOOKUP:
		last_node++;
		REPLY(request, fuse_entry_out, .nodeid = last_node, .entry_valid = VALID_SECONDS,
		      .attr_valid = VALID_SECONDS, .attr = attributes(last_node));
		break;
	case FUSE_GETATTR:
		REPLY(request, fuse_attr_out, .attr_valid = VALID_SECONDS,
		      .attr = attributes(request->nodeid));
		break;
	case FUSE_OPEN:
		REPLY(request, fuse_open_out, .open_flags = FOPEN_KEEP_CACHE);
		break;
	case FUSE_STATFS:
		REPLY(request, fuse_statfs_out, .st.bsize = 4096);
		break;
	case FUSE_READ:
		puts("read");
		fflush(stdout);
		break;
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		break;
	default:
		reply(request, -ENOSYS, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	static uint64_t buffer[FUSE_MIN_READ_BUFFER];
	char options[64];

	if (argc != 2)
		errx(2, "Usage: hung-fuse DIRECTORY");
	device = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
	if (device < 0 || mount("hung", argv[1], "fuse", 0, options) < 0)
		err(1, "mount");
	while (read(device, buffer, sizeof(buffer)) > 0)
		serve((void *)buffer);
	return 0;
}
