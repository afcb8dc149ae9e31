/* SPDX-License-Identifier: GPL-2.0-only */
/* vault-fill STATE-DIRECTORY WORKER FILE...: fills a vault without BPF, as if root had recorded the files. */
#include <err.h>
#include <fcntl.h>

#include "daemon/vault/vault.h"
#include "lib/fileid/file.h"

static void submit(struct vault *vault, const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct vault_binary_note binary = {.kind = VAULT_NOTE_BINARY, .sighting.pid = INT32_MAX};
	struct sighting_note *note = &binary.sighting;
	struct file_state file;

	if (fd < 0 || file_identify(fd, &file) < 0 || !realpath(path, note->path))
		err(EXIT_FAILURE, "%s", path);
	note->key.version.id = note->key.version.backing = file.id;
	note->key.version.ctime_ns = file.ctime_ns;
	note->mtime_ns = file.mtime_ns;
	note->size = file.size;
	vault_submit(vault, &binary);
}

int main(int argc, char **argv)
{
	struct vault_config config = {
		.max_bytes = 64 << 20,
		.max_age_days = 1,
		.keep_free.bytes = 1,
		.read_timeout_seconds = 60,
		.running_program = -1,
		.backlog = -1,
		.descriptors = 512,
	};
	struct vault_status status;
	struct vault *vault;
	sd_event *event;

	if (argc < 4)
		errx(EXIT_FAILURE, "Usage: vault-fill STATE-DIRECTORY WORKER FILE...");
	config.state_directory = argv[1];
	config.worker_path = argv[2];
	if (sd_event_new(&event) < 0 || vault_new(event, &config, &vault) < 0)
		return EXIT_FAILURE;
	for (int i = 3; i < argc; i++)
		submit(vault, argv[i]);
	do
		vault_get_status(vault, &status);
	while (status.pending > 0 && sd_event_run(event, UINT64_MAX) >= 0);
	vault_free(vault);
	sd_event_unref(event);
	return status.copied_files == (uint64_t)argc - 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
