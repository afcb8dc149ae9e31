# SPDX-License-Identifier: GPL-2.0-only
cache = declare_dependency(
  link_with: static_library(
    'cache',
    'ask-perf.c', 'binary.c', 'captured.c', 'paths.c', 'perf-cache.c', 'stash.c',
    dependencies: [libdw, libsodium, repair],
  ),
  dependencies: [libdw, libsodium, repair],
)
