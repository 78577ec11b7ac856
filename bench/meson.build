# Measures the machine that it is built on, and is never shipped.
executable(
  'read-rate',
  'read_rate.cpp',
  cpp_args: '-march=native',
  dependencies: dependency('threads'),
  build_by_default: false,
)
