test(
  'dsl',
  executable(
    'dsl_test',
    'support.cpp',
    'twins_test.cpp',
    dependencies: [doctest, dsl, stdlib],
    override_options: test_options,
  ),
  env: test_environment,
  timeout: 120,
)
