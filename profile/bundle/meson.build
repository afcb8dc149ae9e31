# SPDX-License-Identifier: GPL-2.0-only
bundle = declare_dependency(
  link_with: static_library(
    'bundle',
    'bundle.c', 'manifest.c', 'tar.c', 'unpack.c',
    dependencies: [cache, on_demand],
  ),
  dependencies: [cache, on_demand],
)
