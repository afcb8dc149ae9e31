# SPDX-License-Identifier: GPL-2.0-only
# Only their headers are used here. See on-demand.h.
loaded_on_demand = [
  libarchive.partial_dependency(compile_args: true, includes: true),
  libdebuginfod.partial_dependency(compile_args: true, includes: true),
]

names = declare_dependency(
  link_with: static_library(
    'names',
    'ask-perf.c', 'binary.c', 'bundle.c', 'copier.c', 'download.c', 'finder.c', 'inventory.c', 'jit-maps.c',
    'keep.c', 'kernel-files.c', 'libarchive.c', 'on-demand.c', 'paths.c', 'perf-cache.c', 'risk.c',
    'seen-files.c', 'sideband.c', 'stash.c', 'tar.c', 'watcher.c',
    dependencies: [loaded_on_demand, repair, vault_client],
  ),
  dependencies: [repair, vault_client],
)
