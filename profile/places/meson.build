# SPDX-License-Identifier: GPL-2.0-only
places = declare_dependency(
  link_with: static_library(
    'places',
    'download.c', 'in-cache.c', 'in-vault.c', 'inventory.c', 'jit-on-host.c', 'kernel-files.c',
    'on-host.c', 'places.c', 'risk.c', 'search.c',
    dependencies: [bundle, capture],
  ),
  dependencies: [bundle, capture],
)
