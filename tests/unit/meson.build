# SPDX-License-Identifier: GPL-2.0-only
# The test of FOLDER/NAME.c is FOLDER/test-NAME.c, and is found by that name.
linked_id = '00112233445566778899aabbccddeeff01234567'
under_test = {'cli': [prometheus, show], 'daemon': [serve], 'lib': [fileid, ledger_rows, threads, varlink_server, vault_client], 'profile': [pipeline], 'worker': [worker_modes]}

found = run_command('find', '.', '-name', 'test-*.c', '-printf', '%P\n', check: true)
foreach path : found.stdout().split()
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
    suite: 'unit',
    timeout: 120,
  )
endforeach
