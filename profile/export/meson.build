# SPDX-License-Identifier: GPL-2.0-only
# The page with its style and scripts in it, as the bytes of a C array.
page = custom_target(
  input: ['page/page.html', 'page/page.css', 'page/profile.js', 'page/graph.js', 'page/page.js'],
  output: 'page.inc',
  command: [
    'sh', '-c',
    '''sed -e "/^@STYLE@$/r $1" -e "/^@SCRIPT@$/r $2" -e "/^@SCRIPT@$/r $3" -e "/^@SCRIPT@$/r $4" -e "/^@[A-Z]*@$/d" "$0" | od -An -v -tu1 | sed -E "s/[0-9]+/&,/g"''',
    '@INPUT@',
  ],
  capture: true,
)

pprof_messages = custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [
    find_program('protoc-c', native: true), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@',
  ],
)

export = declare_dependency(
  link_with: static_library(
    'export',
    'changes.c', 'collect.c', 'event-choice.c', 'flames.c', 'folded.c', 'formats.c', 'html.c', 'locator.c', 'pprof.c', 'stacks.c',
    'stems.c', 'tally.c', 'wall-time.c', page, pprof_messages,
    dependencies: [libprotobuf_c, symbols, zlib],
  ),
  dependencies: [symbols],
)
