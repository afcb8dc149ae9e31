# SPDX-License-Identifier: GPL-2.0-only
# The guest runs these, and the sanitizers' calls would not survive the JIT's copy.
spin = {
  'sources': 'spin.c',
  'link_args': ['-Wl,--build-id', '-Wl,-z,now', '-fno-sanitize=all'],
  'override_options': ['b_sanitize=none', 'b_coverage=false'],
}
spin_flags = ['-fno-stack-protector', '-fno-sanitize=all', '-fno-omit-frame-pointer']

foreach name : [
  'brief_v1', 'job_v1', 'later_v9', 'overwritten_v1', 'overwritten_v2', 'renamed_v1', 'renamed_v2', 'service_v1',
]
  executable(name, c_args: [spin_flags, '-DHOT=' + name], kwargs: spin)
endforeach
foreach name : ['jit_v1', 'boxed_jit_v1']
  executable(name, c_args: [spin_flags, '-DHOT=' + name, '-DJIT'], kwargs: spin)
endforeach

shared_library('later', c_args: [spin_flags, '-DHOT=later_v9', '-DLIBRARY'], kwargs: spin)
executable(
  'upgraded_v1',
  c_args: [spin_flags, '-DHOT=upgraded_v1', '-DHOT_IN_LIBRARY'],
  link_with: shared_library('upgraded', c_args: [spin_flags, '-DHOT=upgraded_v1', '-DLIBRARY'], kwargs: spin),
  kwargs: spin,
)
