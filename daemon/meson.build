# SPDX-License-Identifier: GPL-2.0-only
subdir('model')
subdir('recover')
subdir('collect')
subdir('serve')

buildid_statd = executable(
  'buildid-statd',
  'handover.c', 'main.c', 'manager.c', 'settings.c',
  'stack-handover.c', 'stacks.c', 'vault-feed.c',
  dependencies: serve,
  install: true,
  install_dir: sbindir,
)
