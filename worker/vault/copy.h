/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies binaries into the vault. See include/vault-worker.h. */
#pragma once

/* These serve the daemon until it hangs up. They return 0, or an error that they have logged. */
int copy_serve_idle(void);
int copy_serve_hurried(void);
