/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

/* For a daemon that systemd gave no socket. Returns the descriptor, or an error that it has logged. */
int listen_at(const char *path);
