# SPDX-License-Identifier: GPL-2.0-only
worker = executable(
  'buildid-statd-worker',
  'main.c',
  'hold/files.c', 'hold/header.c', 'hold/hold.c', 'hold/jobs.c', 'hold/places.c', 'hold/process.c',
  'hold/search.c',
  'read/access.c', 'read/batch.c', 'read/find.c', 'read/handle.c', 'read/read.c',
  'vault/copy.c', 'vault/inspect.c', 'vault/sweep.c',
  dependencies: [fileid, libbsd_headers, libcap, libsodium, threads],
  install: true,
  install_dir: libexecdir,
)
