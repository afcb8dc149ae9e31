# SPDX-License-Identifier: GPL-2.0-only
# Each has its dependencies, and then its options.
foreach name, target : {
  'elfid': [fileid, ['-max_total_time=10', '-max_len=1024', '-malloc_limit_mb=4']],
  'go': [symbols, ['-max_total_time=4', '-max_len=400']],
  'jit': [symbols, ['-max_total_time=6', '-max_len=1024', '-malloc_limit_mb=4']],
  'socket': [serve, ['-max_total_time=10', '-dict=' + meson.current_source_dir() / 'socket.dict']],
}
  fuzzer = executable(
    'fuzz-' + name, 'fuzz-@0@.c'.format(name),
    link_args: '-fsanitize=fuzzer', link_with: image, dependencies: target[0],
  )
  test('fuzz-' + name, fuzzer, args: target[1], suite: 'fuzz', timeout: 120)
endforeach

# A script makes this one's first inputs.
fuzzer = executable('fuzz-perfdata', 'fuzz-perfdata.c', link_args: '-fsanitize=fuzzer', dependencies: repair)
test(
  'fuzz-perfdata', find_program('sh'),
  args: [
    '-c', with_tools, 'python3', 'python3', '-B', files('../host/fuzz.py'), fuzzer,
    '-seed=1', '-max_total_time=15', '-timeout=60',
  ],
  suite: 'fuzz',
  timeout: 120,
)
