# No driver of the kernel's takes part in these, so each runs once.
test('simulation', executable('simulation_test', 'simulation_test.cpp', dependencies: test_main_dep))
test('replay', find_program('check_replay'), args: executable('failing_seed', 'failing_seed.cpp', dependencies: ringmux_dep))
