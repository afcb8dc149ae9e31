# SPDX-License-Identifier: GPL-2.0-only
worker = executable(
  'buildid-statd-worker',
  'access.c', 'batch.c', 'copy.c', 'sweep.c',
  'find.c', 'handle.c', 'main.c', 'read.c',
  'hold.c', 'hold-files.c', 'hold-header.c', 'hold-jobs.c', 'hold-places.c', 'hold-process.c', 'hold-search.c',
  dependencies: [fileid, libbsd_headers, libcap, libsodium, threads],
  install: true,
  install_dir: libexecdir,
)
