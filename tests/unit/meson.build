# SPDX-License-Identifier: GPL-2.0-only
# The test of FOLDER/NAME.c is FOLDER/test-NAME.c.
linked_id = '00112233445566778899aabbccddeeff01234567'
under_test = {
  'cli': [prometheus, show],
  'daemon': [serve],
  'lib': [fileid, ledger_rows, threads, varlink_server, vault_client],
  'profile': [pipeline],
  'worker': [worker_modes],
}
with_threads = [
  'daemon-labels-pods', 'daemon-ledger-recovery', 'daemon-ledger-thread', 'daemon-vault-vault', 'lib-work-queue',
]

foreach path : [
  'cli/show/test-render.c',
  'daemon/counters/test-model.c',
  'daemon/labels/test-cgroup-path.c',
  'daemon/labels/test-pods.c',
  'daemon/ledger/test-ledger.c',
  'daemon/ledger/test-recovery.c',
  'daemon/ledger/test-thread.c',
  'daemon/stacks/test-model.c',
  'daemon/vault/test-changes.c',
  'daemon/vault/test-intake.c',
  'daemon/vault/test-mishaps.c',
  'daemon/vault/test-query.c',
  'daemon/vault/test-shares.c',
  'daemon/vault/test-vault.c',
  'lib/fileid/test-copy.c',
  'lib/fileid/test-elfid.c',
  'lib/fileid/test-proc.c',
  'lib/fileid/test-rule.c',
  'lib/ledger/test-export.c',
  'lib/test-ring.c',
  'lib/test-text.c',
  'lib/test-work-queue.c',
  'lib/varlink/test-share.c',
  'lib/varlink/test-varlink.c',
  'lib/vault/test-choose.c',
  'lib/vault/test-versions.c',
  'profile/cache/test-stretches.c',
  'profile/capture/test-perf-arguments.c',
  'profile/export/test-stems.c',
  'profile/export/test-wall-time.c',
  'profile/recording/test-timeline.c',
  'profile/repair/test-match.c',
  'profile/repair/test-start.c',
  'profile/symbols/test-demangle.c',
  'profile/symbols/test-from-go.c',
  'profile/symbols/test-from-jit.c',
  'profile/symbols/test-from-kallsyms.c',
  'profile/symbols/test-symbol-table.c',
  'worker/read/test-handle.c',
]
  name = path.replace('/test-', '/').replace('.c', '').replace('/', '-')
  test(
    name,
    executable(
      'test-' + name,
      path,
      c_args: ['-DLINKED_ID="@0@"'.format(linked_id), '-DWORKER_PATH="@0@"'.format(worker.full_path())],
      link_args: '-Wl,--build-id=0x' + linked_id,
      link_with: image,
      dependencies: [cmocka, under_test[path.split('/')[0]]],
    ),
    depends: worker,
    suite: with_threads.contains(name) ? ['unit', 'threads'] : 'unit',
    timeout: 120,
  )
endforeach
