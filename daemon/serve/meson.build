# SPDX-License-Identifier: GPL-2.0-only
descriptions = []
foreach name : ['Ledger', 'Stats', 'Vault']
  text = import('fs').read('../../include/io.buildid.@0@.varlink'.format(name))
  description = configuration_data()
  description.set_quoted(name.to_upper() + '_DESCRIPTION', text.replace('\\', '\\\\').replace('\n', '\\n'))
  descriptions += configure_file(output: name.to_lower() + '-description.h', configuration: description)
endforeach

serve = declare_dependency(
  link_with: static_library(
    'serve',
    'stack-view.c',
    'filter.c', 'journal-entry.c', 'journal.c', 'ledger-methods.c', 'listen.c', 'stats-methods.c', 'view.c',
    'watch.c',
    'owner.c', 'pod-names.c', 'surroundings.c',
    'vault-methods.c',
    descriptions,
    dependencies: [collect, varlink, vault],
  ),
  dependencies: [collect, varlink, vault],
)
