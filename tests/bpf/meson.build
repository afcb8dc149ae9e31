# SPDX-License-Identifier: GPL-2.0-only
# These programs load BPF or need the daemon, so they run in the VM and not under `meson test`.
rig_dependencies = [varlink, libbpf, threads]
rig = declare_dependency(
  link_with: static_library(
    'rig',
    'rig/crowd.c', 'rig/daemon.c', 'rig/event.c', 'rig/fixture.c', 'rig/maps.c', 'rig/process.c',
    'rig/record.c', 'rig/tap.c', 'rig/verify.c',
    dependencies: rig_dependencies,
  ),
  dependencies: rig_dependencies,
)

executable(
  'selftests',
  'selftests.c', 'test-cache.c', 'test-mappings.c', 'test-events.c', 'test-overflow.c',
  'test-concurrency.c', 'test-lifetime.c', 'test-files.c',
  dependencies: rig,
)

executable(
  'service-tests',
  'service/service.c', 'service/test-load.c', 'service/test-access.c', 'service/test-requests.c',
  'service/test-outages.c',
  dependencies: rig,
)
