reference_test = executable(
  'reference_test',
  'reference_test.cpp',
  dependencies: [doctest, dsl, runtime, nlohmann_json],
  override_options: test_options,
)
test('reference', reference_test, env: test_environment)
