# SPDX-License-Identifier: GPL-2.0-only
pipeline = declare_dependency(
  link_with: static_library(
    'pipeline',
    'analysis.c', 'cover-jits.c', 'export.c', 'keep-file.c', 'keep.c',
    dependencies: [export],
  ),
  dependencies: [export],
)
