subdir('simulation')

# These two take minutes, so they run only when they are asked for with --suite, as .ci/run does.
if at_top_level
  add_test_setup('quick', exclude_suites: ['seeds', 'slow'], is_default: true)
endif
