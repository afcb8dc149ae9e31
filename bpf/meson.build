# SPDX-License-Identifier: GPL-2.0-only
# The object takes nothing from this host's kernel. Only the UAPI headers come from the C compiler's paths.
triplet = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
if triplet == ''
  # Newer clang lacks that option, and names a vendor in its own triplet.
  machine = run_command(cc.cmd_array(), '-dumpmachine', check: true).stdout().strip()
  triplet = machine.replace('-pc-', '-').replace('-unknown-', '-')
endif
sysroot = meson.get_external_property('sys_root', '/')
bpf_flags = [
  '-std=gnu11', '-O2', '-g', '-mcpu=v3', '-fno-stack-protector', '-Wall',
  '-target', host_machine.endian() == 'little' ? 'bpfel' : 'bpfeb',
  '--sysroot=' + sysroot,
  '-I' + meson.project_source_root(),
  '-ffile-prefix-map=@0@=.'.format(meson.project_source_root()),
  '-fdebug-compilation-dir=.',
  '-idirafter', sysroot / 'usr/include' / triplet,
  '-idirafter', sysroot / 'usr' / triplet / 'include',
  '-idirafter', libbpf.get_variable('includedir'),
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

# Each NAME.bpf.c becomes NAME.skel.h, which declares a struct of the second name.
skeletons = []
foreach name, struct : {
  'counter': 'counter',
  'stack-camera': 'stack_camera_bpf',
  'stacks': 'stacks_bpf',
}
  with_dwarf = custom_target(
    input: name + '.bpf.c',
    output: name + '.dwarf.o',
    depfile: name + '.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  object = custom_target(
    input: with_dwarf,
    output: name + '.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  skeletons += custom_target(
    input: object,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', struct],
    capture: true,
  )
endforeach

loader = declare_dependency(
  link_with: static_library(
    'loader',
    'loader.c', 'probe.c', 'running.c',
    'stack-camera.c', 'stack-loader.c',
    skeletons,
    dependencies: [base, libbpf, libcap],
  ),
  dependencies: [base, libbpf, libcap],
)
