/* SPDX-License-Identifier: GPL-2.0-only */
/* The methods of io.buildid.Vault. None takes a path, and they open no file but the vault's own. */
#pragma once

#include "daemon/vault/vault.h"
#include "lib/varlink/server.h"

/* Its methods take the struct vault as their userdata, or NULL if the vault is off. */
extern const struct varlink_interface vault_interface;

/* Sets "vault" in the reply to GetStatus. */
void vault_set_status_json(struct vault *vault, json_object *status);
