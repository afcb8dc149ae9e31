# SPDX-License-Identifier: GPL-2.0-only
scdoc = find_program('scdoc', native: true)

foreach page, section : {'buildidctl': '1'} + (with_daemon ? {'buildid-statd': '8'} : {})
  custom_target(
    input: '@0@.@1@.scd'.format(page, section),
    output: '@BASENAME@',
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
