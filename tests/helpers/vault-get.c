/* SPDX-License-Identifier: GPL-2.0-only */
/* vault-get hash|build_id HEX: writes what the daemon's Open method gives. Exits with 3 if it gives nothing.
 */
#include <err.h>

#include "include/protocol.h"
#include "lib/varlink/query.h"
#include "lib/vault/binary.h"

int main(int argc, char **argv)
{
	_cleanup_json_ json_object *parameters = json_new_object(), *reply = NULL;
	_cleanup_client_ struct varlink_client *daemon = NULL;
	_cleanup_close_ int fd = -1;
	char buffer[65536];
	ssize_t size;

	if (argc != 3)
		errx(EXIT_FAILURE, "Usage: vault-get hash|build_id HEX");
	json_set_string(parameters, argv[1], argv[2]);
	if (daemon_connect(STATS_SOCKET, &daemon) < 0 ||
	    daemon_call(daemon, VAULT_INTERFACE ".Open", parameters, &reply) < 0)
		return EXIT_FAILURE;
	fd = varlink_take_fd(daemon);
	if (fd < 0)
		return 3;
	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		fwrite(buffer, 1, (size_t)size, stdout);
	return size < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
