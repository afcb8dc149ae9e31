/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks into the vault's copies. See inspect-worker.h. */
#pragma once

int inspect_serve(void);
