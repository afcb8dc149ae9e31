# SPDX-License-Identifier: GPL-2.0-only
places = declare_dependency(
  link_with: static_library(
    'places',
    'download.c', 'finder.c', 'inventory.c', 'kernel-files.c', 'risk.c',
    dependencies: [bundle, capture],
  ),
  dependencies: [bundle, capture],
)
