load_test = executable(
  'load_test',
  'child_process.cpp',
  'command_line_test.cpp',
  'measuring_test.cpp',
  'program_test.cpp',
  dependencies: [test_main_dep, load_dep, json_dep],
  cpp_args: '-DRINGMUX_LOAD_PATH="@0@"'.format(ringmux_load.full_path()),
)
test('load', load_test, depends: ringmux_load, timeout: 180)
