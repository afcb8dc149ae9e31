# SPDX-License-Identifier: GPL-2.0-only
fileid = declare_dependency(
  link_with: static_library(
    'fileid',
    'arch.c', 'elfid.c', 'file.c', 'live.c', 'mount.c', 'proc.c', 'rule.c',
    dependencies: [base, libelf],
  ),
  dependencies: [base, libelf],
)
