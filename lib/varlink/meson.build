# SPDX-License-Identifier: GPL-2.0-only
varlink = declare_dependency(
  link_with: static_library(
    'varlink',
    'call.c', 'client.c', 'frame.c', 'query.c', 'server.c', 'share.c',
    dependencies: [base],
  ),
  dependencies: [base],
)
