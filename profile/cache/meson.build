# SPDX-License-Identifier: GPL-2.0-only
cache = declare_dependency(
  link_with: static_library(
    'cache',
    'ask-perf.c', 'cache.c', 'capture-index.c', 'captured-jits.c', 'captured.c', 'elf-write.c', 'entries.c',
    'id-note.c', 'jit-store.c', 'mend.c', 'paths.c', 'stash.c', 'stretches.c', 'trim.c', 'walk.c',
    dependencies: [libdw, libsodium, repair],
  ),
  dependencies: [libdw, libsodium, repair],
)
