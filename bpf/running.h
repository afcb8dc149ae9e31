/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads the programs that feed the vault. Unlike the counter's, they end with the daemon. */
#pragma once

#include <stdint.h>

enum vault_fd {
	VAULT_FD_NOTES,
	VAULT_FD_MISSED,
	VAULT_FD_ITERATOR, /* the program, which runs only while an iterator is read */
	VAULT_FD_OPEN_LINK,
	VAULT_FD_RECORD_LINK,
	VAULT_FD_COUNT,
};

/* Returns 0 or a negative errno. The descriptors must be closed either way. */
int vault_programs_attach(int fds[VAULT_FD_COUNT]);
void vault_programs_close(int fds[VAULT_FD_COUNT]);

/*
 * Returns a descriptor from which a struct running_file can be read for each mapping, or a negative errno.
 * Pid 0 stands for every process.
 */
int running_iterate(int program, uint32_t pid);
