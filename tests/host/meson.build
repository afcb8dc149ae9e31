# SPDX-License-Identifier: GPL-2.0-only
host_environment = {
  'BUILDIDCTL': buildidctl.full_path(),
  'DAEMON': buildid_statd.full_path(),
  'EXPORTER': exporter.full_path(),
  'PUBLIC_RECORDINGS': meson.project_source_root() / '../shared/perfdata',
  'PYTHONDONTWRITEBYTECODE': '1',
  'REPLAY_PRINT': replay_print.full_path(),
  'RULES': meson.project_source_root() / 'units/metrics/buildid-statd.rules.yml',
  'SYMBOL_FILE_OF': symbol_file_of.full_path(),
  'VAULT_FILL': vault_fill.full_path(),
  'WORKER': worker.full_path(),
}
# A test whose tools are not installed shows as skipped.
with_tools = 'for tool in $0; do command -v "$tool" || exit 77; done; exec "$@"'

# Each has the tools that it needs, and then its command.
foreach name, command : {
  'cli-fleet': ['python3 promtool prometheus', 'python3', files('test_fleet.py')],
  'cli-habits': ['bash', 'bash', files('test-habits.sh')],
  'cli-rules': ['promtool', 'promtool', 'test', 'rules', files('rules.test.yml')],
  'cli-verbs': ['python3', 'python3', files('test_verbs.py')],
  'export-formats': ['python3 go perl', 'python3', files('test_export.py')],
  'export-page': ['python3 chromium', 'python3', files('test_export_page.py')],
  'export-programs': ['python3 c++filt', 'python3', files('test_export_programs.py')],
  'export-stacks': ['python3 clang++ dwz g++ ld.lld qemu-aarch64', 'python3', files('test_export_stacks.py')],
  'names-bundle': ['python3 tar zstd', 'python3', files('test_bundle.py')],
  'names-cache': ['python3 tar zstd', 'python3', files('test_cache.py')],
  'names-content-ids': ['python3 tar xz', 'python3', files('test_content_ids.py')],
  'names-covers': ['python3 tar', 'python3', files('test_covers.py')],
  'names-debuginfod': ['python3 debuginfod', 'python3', files('test_debuginfod.py')],
  'names-headline': ['python3', 'python3', files('test_headline.py')],
  'names-places': ['python3 tar zstd', 'python3', files('test_places.py')],
  'names-real-programs': ['python3 go', 'python3', files('test_real_names.py')],
  'names-stubs': ['python3 objcopy ld.gold ld.lld zstd', 'python3', files('test_stubs.py')],
  'names-symbols': ['python3 objdump', 'python3', files('test_symbols.py')],
  'names-symbol-files': ['python3 objcopy xz', 'python3', files('test_symbol_files.py')],
  'record-6.1': ['python3 pgrep objcopy', 'python3', files('test_record.py'), 'PERF_6_1'],
  'record-latest': ['python3 pgrep objcopy', 'python3', files('test_record.py'), 'PERF_LATEST'],
  'repair-formats': ['python3', 'python3', files('test_formats.py')],
  'repair-identity': ['python3', 'python3', files('test_identity.py')],
  'repair-live-6.1': ['python3', 'python3', files('test_live.py'), 'PERF_6_1'],
  'repair-live-latest': ['python3', 'python3', files('test_live.py'), 'PERF_LATEST'],
  'repair-mishaps': ['python3', 'python3', files('test_mishaps.py')],
  'repair-outputs': ['python3', 'python3', files('test_outputs.py')],
  'repair-quirks': ['python3', 'python3', files('test_quirks.py')],
  'repair-table': ['python3', 'python3', files('test_table.py')],
  'repair-public': ['python3', 'python3', files('test_public.py')],
  'replay': ['python3 time', 'python3', files('test_replay.py')],
  'vault-debuginfod': ['debuginfod gdb ip python3', 'bash', files('test-vault-debuginfod.sh')],
}
  test(
    name, find_program('sh'),
    args: ['-c', with_tools, command],
    env: host_environment,
    depends: [buildid_statd, buildidctl, exporter, replay_print, symbol_file_of, vault_fill, worker, workloads],
    suite: name in ['export-formats', 'record-6.1', 'repair-formats'] ? ['threads'] : [],
    timeout: 300,
  )
endforeach
