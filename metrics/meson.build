# SPDX-License-Identifier: GPL-2.0-only
prometheus = declare_dependency(
  link_with: static_library(
    'prometheus',
    'prometheus.c',
    dependencies: [base],
  ),
  dependencies: [base],
)

# A program of its own, so that nothing else links an HTTP server.
if with_daemon
  exporter = executable(
    'buildid-statd-metrics',
    'main.c',
    dependencies: [libmicrohttpd, libsystemd, prometheus, varlink],
    install: true,
    install_dir: libexecdir,
  )
endif
