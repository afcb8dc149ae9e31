# SPDX-License-Identifier: GPL-2.0-only
fileid = declare_dependency(
  link_with: static_library(
    'fileid',
    'arch.c', 'copy.c', 'debug-file.c', 'elfid.c', 'file.c', 'in-root.c', 'jit-files.c', 'live.c', 'mount.c', 'proc.c', 'rule.c',
    'twins.c',
    dependencies: [base, libdw, libelf, libsodium, zlib],
  ),
  dependencies: [base, libdw, libelf, libsodium, zlib],
)
