# SPDX-License-Identifier: GPL-2.0-only
perfdata = declare_dependency(
  link_with: static_library(
    'perfdata',
    'events.c', 'feature.c', 'mmap.c', 'open.c', 'perfdata.c', 'read-ahead.c', 'reader.c', 'sample.c', 'sink.c',
    'stats.c', 'table.c', 'unpacker.c', 'walk-series.c', 'write-file.c', 'write-mmap.c', 'write-pipe.c', 'write-records.c',
    dependencies: [base, libzstd, threads],
  ),
  dependencies: [base, libzstd, threads],
)
