# SPDX-License-Identifier: GPL-2.0-only
symbols = declare_dependency(dependencies: [places])
