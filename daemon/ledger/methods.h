/* SPDX-License-Identifier: GPL-2.0-only */
/* The methods of io.buildid.Ledger. None takes a path or makes the daemon open a file. */
#pragma once

#include "lib/varlink/server.h"

/* Its methods take the struct recovery as their userdata. */
extern const struct varlink_interface ledger_interface;
