# SPDX-License-Identifier: GPL-2.0-only
project(
  'buildid-statd', 'c',
  version: '0.2.0',
  license: 'GPL-2.0-only',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
prefix = get_option('prefix')
bindir = prefix / get_option('bindir')
sbindir = prefix / get_option('sbindir')
libexecdir = prefix / get_option('libexecdir') / meson.project_name()

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
  '-DLIBEXECDIR="@0@"'.format(libexecdir),
  cc.get_supported_arguments(
    '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla',
    '-Wno-missing-field-initializers', '-Wno-unused-parameter',
  ),
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Headers are named from the top: "lib/text.h".
top = include_directories('.')

json_c = dependency('json-c', version: '>= 0.15')
libarchive = dependency('libarchive', version: '>= 3.4')
libbsd_headers = dependency('libbsd', version: '>= 0.10').partial_dependency(compile_args: true, includes: true)
libdebuginfod = dependency('libdebuginfod', version: '>= 0.188')
libdeflate = dependency('libdeflate', version: '>= 1.9')
libdw = dependency('libdw', version: '>= 0.188')
libelf = dependency('libelf', version: '>= 0.176')
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
liblzma = dependency('liblzma', version: '>= 5.2')
libmount = dependency('mount', version: '>= 2.31')
libprotobuf_c = dependency('libprotobuf-c', version: '>= 1.3')
libsodium = dependency('libsodium', version: '>= 1.0.18')
libuuid = dependency('uuid', version: '>= 2.31')
libxxhash_headers = dependency('libxxhash', version: '>= 0.8').partial_dependency(compile_args: true, includes: true)
libzstd = dependency('libzstd', version: '>= 1.4')
smartcols = dependency('smartcols', version: '>= 2.31')
threads = dependency('threads')
zlib = dependency('zlib')

# Without these, only buildidctl is built.
daemon = get_option('daemon')
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'], native: true, required: daemon)
clang = find_program('clang', native: true, required: daemon)
libbpf = dependency('libbpf', version: '>= 1.1', required: daemon)
libcap = dependency('libcap', version: '>= 2.43', required: daemon)
libmicrohttpd = dependency('libmicrohttpd', version: '>= 0.9.73', required: daemon)
libsystemd = dependency('libsystemd', version: '>= 251', required: daemon)
sqlite = dependency('sqlite3', version: '>= 3.38', required: daemon)
with_daemon = true
foreach needed : [bpftool, clang, libbpf, libcap, libmicrohttpd, libsystemd, sqlite]
  with_daemon = with_daemon and needed.found()
endforeach
summary({'buildidctl': true, 'daemon': with_daemon, 'tests': with_daemon and get_option('tests')}, bool_yn: true)

subdir('lib')
subdir('profile')
subdir('metrics')
if with_daemon
  subdir('include')
  subdir('bpf')
  subdir('worker')
  subdir('daemon')
  subdir('units')
endif
subdir('cli')
subdir('docs/man')
if with_daemon and get_option('tests')
  subdir('tests')
endif
