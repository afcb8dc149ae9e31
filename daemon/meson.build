# SPDX-License-Identifier: GPL-2.0-only
subdir('shared')
subdir('labels')
subdir('ledger')
subdir('counters')
subdir('vault')
subdir('stacks')
subdir('journal')

# The socket's methods that span the features.
serve = declare_dependency(
  link_with: static_library(
    'serve',
    'listen.c', 'stats-methods.c', 'watch.c',
    descriptions['Stats'],
    dependencies: [journal, vault],
  ),
  dependencies: [journal, vault],
)

buildid_statd = executable(
  'buildid-statd',
  'main.c', 'manager.c', 'stacks-setup.c',
  dependencies: serve,
  install: true,
  install_dir: sbindir,
)
