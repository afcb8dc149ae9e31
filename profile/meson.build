# SPDX-License-Identifier: GPL-2.0-only
# Each folder uses only those above it.
subdir('recording')
subdir('repair')
subdir('cache')
subdir('capture')
subdir('bundle')
subdir('places')
subdir('symbols')
subdir('export')
subdir('pipeline')
