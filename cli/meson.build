# SPDX-License-Identifier: GPL-2.0-only
subdir('show')

buildidctl = executable(
  'buildidctl',
  'archive.c', 'cgroups.c', 'check.c', 'events.c', 'export.c', 'files.c', 'fix.c', 'ledger.c', 'list-verb.c', 'main.c',
  'metrics.c', 'record.c', 'repair-options.c', 'report.c', 'selftest-stacks.c', 'selftest.c', 'specimen.c',
  'status.c', 'vault.c', 'watch.c',
  dependencies: [loader, prometheus, show],
  install: true,
)

install_data(
  'buildidctl.bash',
  rename: 'buildidctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
