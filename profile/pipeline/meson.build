# SPDX-License-Identifier: GPL-2.0-only
pipeline = declare_dependency(
  link_with: static_library(
    'pipeline',
    'analysis.c', 'keep.c', 'pack.c',
    dependencies: [export],
  ),
  dependencies: [export],
)
