# SPDX-License-Identifier: GPL-2.0-only
worker = executable(
  'buildid-statd-worker',
  'access.c', 'batch.c', 'copy.c', 'sweep.c',
  'find.c', 'handle.c', 'main.c', 'read.c',
  dependencies: [fileid, libcap, libsodium],
  install: true,
  install_dir: libexecdir,
)
