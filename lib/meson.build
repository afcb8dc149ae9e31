# SPDX-License-Identifier: GPL-2.0-only
plumbing = declare_dependency(include_directories: top, dependencies: [json_c, libsystemd])
base = declare_dependency(
  link_with: static_library(
    'base',
    'json.c', 'log.c', 'reason.c', 'ring.c', 'staging.c', 'text.c',
    dependencies: [plumbing],
  ),
  dependencies: [plumbing],
)

subdir('fileid')
subdir('perfdata')
subdir('varlink')
subdir('ledger')
subdir('vault')
