# SPDX-License-Identifier: GPL-2.0-only
pipeline = declare_dependency(
  link_with: static_library(
    'pipeline',
    'analysis.c', 'cover-jits.c', 'export.c', 'keep-file.c', 'keep.c', 'older-perf.c', 'pack.c',
    'record-carry-edit.c', 'record-carry.c', 'record-file.c', 'record-retention.c', 'record-seam.c',
    'record-stream.c', 'record.c', 'scrub.c',
    dependencies: [export],
  ),
  dependencies: [export],
)
