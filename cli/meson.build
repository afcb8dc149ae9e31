# SPDX-License-Identifier: GPL-2.0-only
subdir('show')

buildidctl = executable(
  'buildidctl',
  'analysis.c', 'archive.c', 'cgroups.c', 'check.c', 'events.c', 'files.c', 'fix.c', 'ledger.c', 'list-verb.c',
  'main.c', 'metrics.c', 'parts.c', 'perf-arguments.c', 'perf-child.c', 'record.c', 'repair-options.c', 'report.c', 'selftest.c',
  'specimen.c', 'status.c', 'vault.c', 'watch.c',
  'selftest-stacks.c',
  dependencies: [loader, prometheus, show],
  install: true,
)

install_data(
  'buildidctl.bash',
  rename: 'buildidctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
