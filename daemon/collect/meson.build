# SPDX-License-Identifier: GPL-2.0-only
collect = declare_dependency(
  link_with: static_library(
    'collect',
    'stack-collector.c',
    'collector.c', 'events.c', 'files.c', 'map.c', 'saved.c',
    dependencies: [loader, model, recover],
  ),
  dependencies: [loader, model, recover],
)
