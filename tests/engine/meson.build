engine_tests = executable(
  'engine_tests',
  'arithmetic_test.cpp',
  'loops_test.cpp',
  'passes_test.cpp',
  'random_image_network.cpp',
  'random_networks_test.cpp',
  'random_sequence_network.cpp',
  'search_test.cpp',
  'special_values_test.cpp',
  'support.cpp',
  dependencies: [doctest, dsl, runtime, compiler, highway, nlohmann_json],
  override_options: test_options,
)

test('engine', engine_tests, env: test_environment, timeout: 900)
