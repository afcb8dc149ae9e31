# SPDX-License-Identifier: GPL-2.0-only
image = static_library('image', 'image.c', dependencies: base)

# What the system tests run in the guest.
marker = '5ca1ab1e5ca1ab1e5ca1ab1e5ca1ab1e5ca1ab1e'
plain = ['b_sanitize=none', 'b_coverage=false']

foreach name, id : {'payload': '0x' + marker, 'payload-long-id': '0x' + marker + marker, 'payload-no-id': 'none'}
  shared_module(
    name,
    'payload.c',
    name_prefix: '',
    c_args: ['-fno-stack-protector', '-fno-sanitize=all'],
    link_args: ['-nostdlib', '-Wl,-e,spin', '-Wl,--build-id=' + id],
    override_options: plain,
  )
endforeach
executable(
  'subject',
  'subject.c',
  c_args: '-DMARKER="@0@"'.format(marker),
  link_args: '-Wl,--build-id=0x' + marker,
  dependencies: base,
)
foreach name : ['hung-fuse', 'idle-jit', 'map-cold', 'map-file']
  executable(name, name + '.c', include_directories: top)
endforeach
vault_fill = executable('vault-fill', 'vault-fill.c', dependencies: [fileid, vault])
replay_print = executable('replay-print', 'replay-print.c', dependencies: recording)
executable('layer-note', 'layer-note.c', dependencies: [fileid, ledger])
executable('vault-get', 'vault-get.c', dependencies: varlink)

stack_profiler_object = custom_target(
  input: 'stack-profiler.bpf.c',
  output: 'stack-profiler.o',
  command: [clang, bpf_flags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
stack_profiler_skeleton = custom_target(
  input: stack_profiler_object,
  output: 'stack-profiler.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'stack_profiler_bpf'],
  capture: true,
)
foreach name : ['stack-profiler', 'stack-service']
  executable(
    name,
    name + '.c',
    stack_profiler_skeleton,
    c_args: ['-fno-omit-frame-pointer', '-fno-optimize-sibling-calls'],
    link_args: '-Wl,--build-id',
    link_with: image,
    dependencies: [base, libbpf],
  )
endforeach
executable('torture', 'torture.c', dependencies: base, link_with: image)
symbol_file_of = executable('symbol-file-of', 'symbol-file-of.c', dependencies: symbols)
foreach version : ['1', '2']
  executable('shop-' + version, 'shop.c', c_args: '-DVERSION=' + version, link_args: '-Wl,--build-id')
endforeach

# The ID spells hot_00000000-the-ID-, so that it changes with the function's name.
workload_options = {
  'c_args': ['-fno-stack-protector', '-fno-sanitize=all'],
  'dependencies': dependency('threads'),
  'include_directories': top,
  'override_options': plain,
}
workloads = []
foreach name, id : {'workload': '0x686f745f30303030303030302d7468652d49442d', 'workload-no-id': 'none'}
  workloads += executable(name, 'workload.c', link_args: '-Wl,--build-id=' + id, kwargs: workload_options)
  workloads += shared_module(name, 'workload.c', link_args: '-Wl,--build-id=' + id, kwargs: workload_options)
endforeach
workloads += shared_module('held-write', 'held-write.c', kwargs: workload_options)
