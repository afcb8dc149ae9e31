# SPDX-License-Identifier: GPL-2.0-only
subdir('perfdata')

recording = declare_dependency(
  link_with: static_library(
    'recording',
    'deferred.c', 'frames.c', 'hits.c', 'jits.c', 'moved-text.c', 'progress.c', 'ranges.c', 'recording.c', 'replay.c',
    'scan.c', 'scan-mappings.c', 'series.c', 'spaces.c', 'steps.c', 'tasks.c', 'timeline.c',
    dependencies: [fileid, perfdata],
  ),
  dependencies: [fileid, perfdata],
)
