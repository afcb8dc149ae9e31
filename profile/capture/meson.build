# SPDX-License-Identifier: GPL-2.0-only
capture = declare_dependency(
  link_with: static_library(
    'capture',
    'jit-copy.c', 'jit-maps.c', 'lanes.c', 'listing.c', 'look.c', 'mapped-copy.c', 'parts.c', 'perf-arguments.c',
    'perf-child.c', 'perf-output.c', 'processes.c', 'seen-files.c', 'sideband.c', 'versions.c', 'watcher-handle.c',
    'watcher.c',
    dependencies: [cache],
  ),
  dependencies: [cache],
)
