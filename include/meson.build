# SPDX-License-Identifier: GPL-2.0-only
# What GetInterfaceDescription answers, as a string in a header.
descriptions = {}
foreach name : ['Ledger', 'Stats', 'Vault']
  text = import('fs').read('io.buildid.@0@.varlink'.format(name))
  description = configuration_data()
  description.set_quoted(name.to_upper() + '_DESCRIPTION', text.replace('\\', '\\\\').replace('\n', '\\n'))
  descriptions += {name: configure_file(output: name.to_lower() + '-description.h', configuration: description)}
endforeach
