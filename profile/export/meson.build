# SPDX-License-Identifier: GPL-2.0-only
export = declare_dependency(dependencies: [symbols])
