# SPDX-License-Identifier: GPL-2.0-only
worker_modes = declare_dependency(
  link_with: static_library(
    'worker-modes',
    'hold/files.c', 'hold/header.c', 'hold/hold.c', 'hold/jobs.c', 'hold/places.c', 'hold/process.c',
    'hold/search.c',
    'read/access.c', 'read/batch.c', 'read/companions.c', 'read/find.c', 'read/handle.c', 'read/read.c',
    'vault/copy.c', 'vault/inspect.c', 'vault/sweep.c',
    dependencies: [fileid, libbsd_headers, libmount, threads],
  ),
  dependencies: [fileid, libmount, threads],
)

worker = executable(
  'buildid-statd-worker',
  'main.c',
  dependencies: [libcap, worker_modes],
  install: true,
  install_dir: libexecdir,
)
