# SPDX-License-Identifier: GPL-2.0-only
symbols_needs = [places, libdeflate, liblzma, libzstd]
symbols = declare_dependency(
  link_with: static_library(
    'symbols',
    'demangle.c', 'elf-parts.c', 'file-names.c', 'from-elf.c', 'from-go.c', 'from-jit-map.c', 'from-jitdump.c',
    'from-kallsyms.c', 'from-minidebuginfo.c', 'from-plt.c', 'jit-history.c', 'overlay.c', 'symbol-file.c',
    'symbol-table.c', 'symbols.c',
    'coverage.c', 'debug-sections.c', 'dwarf-files.c', 'inlines.c', 'unwind-rules.c', 'unwind.c',
    dependencies: symbols_needs,
  ),
  dependencies: symbols_needs,
)
