examples_test = executable(
  'examples_test',
  'examples_test.cpp',
  '../engine/support.cpp',
  dependencies: [doctest, dsl, runtime],
  override_options: test_options,
)
test('examples', examples_test, env: test_environment, timeout: 300)
