# SPDX-License-Identifier: GPL-2.0-only
plumbing = declare_dependency(include_directories: top, dependencies: [json_c, libiberty, libuuid, threads])
base = declare_dependency(
  link_with: static_library(
    'base',
    'boot.c', 'hash-table.c', 'interned.c', 'json.c', 'location.c', 'log.c', 'output.c', 'reason.c', 'relay.c', 'ring.c', 'staging.c', 'text.c', 'work-queue.c',
    dependencies: [libxxhash_headers, plumbing],
  ),
  dependencies: [plumbing],
)

# Only their headers are used here. See on-demand.h.
on_demand_headers = [
  libarchive.partial_dependency(compile_args: true, includes: true),
  libdebuginfod.partial_dependency(compile_args: true, includes: true),
]
on_demand = declare_dependency(
  link_with: static_library('on-demand', 'libarchive.c', 'on-demand.c', dependencies: [base, on_demand_headers]),
  dependencies: [base, on_demand_headers],
)

subdir('fileid')
subdir('varlink')
subdir('ledger')
subdir('vault')
