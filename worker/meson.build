# SPDX-License-Identifier: GPL-2.0-only
worker = executable(
  'buildid-statd-worker',
  'find.c', 'handle.c', 'main.c', 'read.c',
  dependencies: [fileid, libcap],
  install: true,
  install_dir: libexecdir,
)
