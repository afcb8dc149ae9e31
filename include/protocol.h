/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#define STATS_SOCKET "/run/buildid-statd/stats.sock"
#define STATS_INTERFACE "io.buildid.Stats"
#define LEDGER_INTERFACE "io.buildid.Ledger"
