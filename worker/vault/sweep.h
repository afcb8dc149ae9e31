/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the files that running processes have mapped, each once. See include/vault-worker.h. */
#pragma once

/* Serves the daemon until it hangs up. Returns 0, or an error that it has logged. */
int sweep_serve(void);
