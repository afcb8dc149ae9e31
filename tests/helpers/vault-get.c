/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * vault-get hash|build_id HEX: writes what the daemon's Open method gives. Exits with 3 if it gives nothing.
 * vault-get into DIRECTORY HASH...: writes each copy that it gives into a file named by its hash.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "include/protocol.h"
#include "lib/varlink/query.h"
#include "lib/vault/binary.h"

/* Returns a descriptor, or a negative number if the daemon gives none. */
static int open_copy(struct varlink_client *daemon, const char *key, const char *hex)
{
	_cleanup_json_ json_object *parameters = json_new_object(), *reply = NULL;

	json_set_string(parameters, key, hex);
	if (daemon_call(daemon, VAULT_INTERFACE ".Open", parameters, &reply) < 0)
		exit(EXIT_FAILURE);
	return varlink_take_fd(daemon);
}

static void pour(int from, int to)
{
	ssize_t size;

	while ((size = sendfile(to, from, NULL, 1 << 20)) > 0)
		;
	if (size < 0)
		err(EXIT_FAILURE, "Cannot write a copy");
	close(from);
}

int main(int argc, char **argv)
{
	_cleanup_client_ struct varlink_client *daemon = NULL;
	int fd;

	if (argc < 3 || (argc > 3 && !streq(argv[1], "into")))
		errx(EXIT_FAILURE, "Usage: vault-get hash|build_id HEX, or vault-get into DIRECTORY HASH...");
	if (daemon_connect(STATS_SOCKET, &daemon) < 0)
		return EXIT_FAILURE;
	if (!streq(argv[1], "into")) {
		fd = open_copy(daemon, argv[1], argv[2]);
		if (fd < 0)
			return 3;
		pour(fd, STDOUT_FILENO);
		return EXIT_SUCCESS;
	}

	if (chdir(argv[2]) < 0)
		err(EXIT_FAILURE, "%s", argv[2]);
	for (int i = 3; i < argc; i++) {
		_cleanup_close_ int file = -1;

		fd = open_copy(daemon, "hash", argv[i]);
		if (fd < 0)
			continue;
		file = creat(argv[i], 0600);
		pour(fd, file);
	}
	return EXIT_SUCCESS;
}
