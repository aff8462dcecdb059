on_every_driver += {
  'reactor': executable('reactor_test', ['runtime_test.cpp', 'timer_queue_test.cpp'], dependencies: test_main_dep),
}
