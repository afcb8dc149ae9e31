# SPDX-License-Identifier: GPL-2.0-only
install_data(
  'buildid-statd-debuginfod-server.service',
  'buildid-statd-debuginfod.service',
  'buildid-statd-debuginfod.socket',
  install_dir: unit_dir,
)
