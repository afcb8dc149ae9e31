# SPDX-License-Identifier: GPL-2.0-only
subdir('show')

buildidctl = executable(
  'buildidctl',
  'archive.c', 'cgroups.c', 'events.c', 'export.c', 'files.c', 'fix.c', 'ledger.c', 'list-verb.c', 'main.c',
  'metrics.c', 'record.c', 'repair-options.c', 'repeated-inputs.c', 'report.c', 'selftest.c', 'specimen.c',
  'status.c', 'vault.c', 'watch.c',
  with_daemon ? ['check.c', 'selftest-stacks.c'] : 'without-bpf.c',
  dependencies: [with_daemon ? loader : [], prometheus, show],
  install: true,
)

install_data(
  'buildidctl.bash',
  rename: 'buildidctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
