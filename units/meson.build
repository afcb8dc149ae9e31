# SPDX-License-Identifier: GPL-2.0-only
unit_dir = prefix / get_option('systemd_dir') / 'system'
unit_config = {'bindir': bindir, 'sbindir': sbindir, 'libexecdir': libexecdir}

configure_file(
  input: 'buildid-statd.service.in',
  output: 'buildid-statd.service',
  configuration: unit_config,
  install_dir: unit_dir,
)
install_data('buildid-statd.socket', install_dir: unit_dir)
install_data('buildid-statd.catalog', install_dir: prefix / get_option('systemd_dir') / 'catalog')
install_data('buildid-statd.sysusers', rename: 'buildid-statd.conf', install_dir: get_option('sysusers_dir'))
# Not to /etc, where it would overwrite the administrator's own. A package puts it there as a conffile.
install_data('buildid-statd.default', install_dir: get_option('datadir') / 'doc' / meson.project_name())
# An example, since it would otherwise be enabled with the package.
install_data('buildidctl-record.service', install_dir: get_option('datadir') / 'doc' / meson.project_name())

subdir('metrics')
subdir('debuginfod')
