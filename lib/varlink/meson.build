# SPDX-License-Identifier: GPL-2.0-only
varlink = declare_dependency(
  link_with: static_library(
    'varlink',
    'client.c', 'frame.c', 'query.c',
    dependencies: [base],
  ),
  dependencies: [base],
)

if with_daemon
  varlink_server = declare_dependency(
    link_with: static_library(
      'varlink-server',
      'call.c', 'server.c', 'share.c',
      dependencies: [libsystemd, varlink],
    ),
    dependencies: [libsystemd, varlink],
  )
endif
