# SPDX-License-Identifier: GPL-2.0-only
fileid = declare_dependency(
  link_with: static_library(
    'fileid',
    'arch.c', 'copy.c', 'elfid.c', 'file.c', 'in-root.c', 'jit-files.c', 'live.c', 'mount.c', 'proc.c', 'rule.c',
    dependencies: [base, libelf, libsodium],
  ),
  dependencies: [base, libelf, libsodium],
)
