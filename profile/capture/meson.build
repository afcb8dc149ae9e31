# SPDX-License-Identifier: GPL-2.0-only
capture = declare_dependency(
  link_with: static_library(
    'capture',
    'copier.c', 'jit-maps.c', 'parts.c', 'perf-arguments.c', 'perf-child.c', 'seen-files.c', 'sideband.c',
    'watcher.c',
    dependencies: [cache],
  ),
  dependencies: [cache],
)
