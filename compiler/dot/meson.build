dot_include = include_directories('include')

dot_library = static_library(
  'netc_dot',
  'drawing.cpp',
  'folding.cpp',
  'layers.cpp',
  'ops.cpp',
  include_directories: dot_include,
  dependencies: [
    ir,
    dependency('libcgraph', include_type: 'system'),
    dependency('libgvc', include_type: 'system'),
  ],
)

dot = declare_dependency(link_with: dot_library, include_directories: dot_include, dependencies: ir)
