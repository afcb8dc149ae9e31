# SPDX-License-Identifier: GPL-2.0-only
subdir('perfdata')

recording = declare_dependency(
  link_with: static_library(
    'recording',
    'progress.c', 'ranges.c', 'recording.c', 'scan.c', 'spaces.c', 'tasks.c', 'timeline.c',
    dependencies: [fileid, perfdata],
  ),
  dependencies: [fileid, perfdata],
)
