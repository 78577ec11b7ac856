fs = import('fs')

modules = []
foreach name, file : {'networks': 'networks/networks.net'}
  modules += configure_file(
    input: 'module.cpp.in',
    output: name + '_module.cpp',
    configuration: {'FILE': file, 'NAME': 'std.' + name, 'SOURCE': fs.read(file)},
  )
endforeach

stdlib_include = include_directories('include')

stdlib_library = static_library(
  'netc_stdlib',
  'layers/activations.cpp',
  'layers/arithmetic.cpp',
  'layers/common.cpp',
  'layers/core.cpp',
  'layers/image.cpp',
  'layers/mixed.cpp',
  'layers/recurrent.cpp',
  'layers/sequence.cpp',
  modules,
  include_directories: stdlib_include,
  dependencies: ir,
)

# Linked whole, because definitions register themselves and nothing refers to them by name.
stdlib = declare_dependency(
  link_whole: stdlib_library,
  include_directories: stdlib_include,
  dependencies: ir,
)
