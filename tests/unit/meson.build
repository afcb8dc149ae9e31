# SPDX-License-Identifier: GPL-2.0-only
# The test of FOLDER/NAME.c is FOLDER/test-NAME.c.
linked_id = '00112233445566778899aabbccddeeff01234567'

foreach path, deps : {
  'cli/show/test-render.c': [prometheus, show],
  'cli/test-perf-arguments.c': [names, declare_dependency(sources: '../../cli/perf-arguments.c')],
  'daemon/model/test-cgroup-path.c': [model],
  'daemon/model/test-model.c': [serve],
  'daemon/model/test-pods.c': [model],
  'daemon/model/test-stacks.c': [model],
  'daemon/recover/test-ledger-thread.c': [recover],
  'daemon/recover/test-ledger.c': [recover],
  'daemon/recover/test-recovery.c': [fileid, serve],
  'daemon/recover/test-vault-store.c': [vault],
  'daemon/recover/test-vault.c': [fileid, serve],
  'lib/fileid/test-elfid.c': [fileid],
  'lib/fileid/test-rule.c': [fileid],
  'lib/ledger/test-export.c': [ledger_rows],
  'lib/test-ring.c': [base],
  'lib/test-text.c': [base],
  'lib/varlink/test-share.c': [varlink],
  'lib/varlink/test-varlink.c': [varlink],
  'lib/vault/test-choose.c': [vault_client],
  'repair/test-match.c': [repair],
  'repair/test-start.c': [repair],
  'repair/test-timeline.c': [repair],
}
  name = import('fs').stem(path)
  test(
    name.substring(5),
    executable(
      name,
      path,
      c_args: ['-DLINKED_ID="@0@"'.format(linked_id), '-DWORKER_PATH="@0@"'.format(worker.full_path())],
      link_args: '-Wl,--build-id=0x' + linked_id,
      link_with: image,
      dependencies: [cmocka, deps],
    ),
    depends: worker,
    suite: 'unit',
    timeout: 120,
  )
endforeach
