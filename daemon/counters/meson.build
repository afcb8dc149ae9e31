# SPDX-License-Identifier: GPL-2.0-only
counters = declare_dependency(
  link_with: static_library(
    'counters',
    'collect-events.c', 'collect-files.c', 'collector.c', 'filter.c', 'handover.c', 'model-cgroups.c',
    'model-events.c', 'model-sightings.c', 'model.c', 'saved.c', 'view.c',
    dependencies: [labels, ledger],
  ),
  dependencies: [labels, ledger],
)
