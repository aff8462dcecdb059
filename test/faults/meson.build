test('simulated faults', executable('simulated_faults_test', 'simulated_faults_test.cpp', dependencies: test_main_dep))

# The other two find it beside themselves.
fault_server = executable('fault_server', 'fault_server.cpp', dependencies: test_support_dep)
kernel_faults = executable(
  'kernel_faults_test',
  ['connections_test.cpp', 'drivers_test.cpp', 'exhaustion_test.cpp', 'partition_test.cpp'],
  dependencies: test_main_dep,
)
soak = executable('soak', 'soak.cpp', dependencies: test_support_dep)

# Each suite of kernel_faults_test is a test of its own, since some take long or may have to skip. With its Meson suite:
fault_suites = {
  'connections': [],
  'drivers': [],
  'locked_memory': [],
  'ten_thousand': ['slow'],
  'not_reading': ['slow'],
  'partition': ['slow'],
}
# Sanitizers need descriptors and address space of their own.
if not sanitized
  fault_suites += {'exhaustion': []}
endif

foreach driver : drivers
  foreach name, suite : fault_suites
    test(
      'faults/@0@ on @1@'.format(name, driver),
      kernel_faults,
      args: '--test-suite=' + name,
      env: {'RINGMUX_DRIVER': driver},
      depends: fault_server,
      suite: suite,
      timeout: 240,
    )
  endforeach
endforeach

# Sanitizers keep memory that has been freed.
if not sanitized
  # Where io_uring is refused, the first is a second run on epoll.
  foreach driver : ['auto', 'epoll']
    test(
      'a short soak on ' + driver,
      soak,
      args: '30',
      env: {'RINGMUX_DRIVER': driver},
      depends: fault_server,
      suite: 'slow',
      timeout: 240,
    )
  endforeach
endif
