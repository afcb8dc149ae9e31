# SPDX-License-Identifier: GPL-2.0-only
cmocka = dependency('cmocka')

subdir('helpers')
subdir('system/names')
subdir('unit')
subdir('host')
subdir('bpf')
subdir('bench')
if get_option('fuzz')
  subdir('fuzz')
endif
