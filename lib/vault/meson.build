# SPDX-License-Identifier: GPL-2.0-only
vault_client = declare_dependency(
  link_with: static_library(
    'vault-client',
    'binary.c', 'choose.c', 'client.c', 'versions.c',
    dependencies: [varlink],
  ),
  dependencies: [varlink],
)
