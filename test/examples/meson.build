check_output = find_program('check_output')

foreach name, program : examples
  foreach driver : ['auto', 'epoll']
    test(
      'example @0@ on @1@'.format(name, driver),
      check_output,
      args: [program, files(name + '.txt')],
      env: {'RINGMUX_DRIVER': driver},
      suite: 'manual',
    )
  endforeach
endforeach

test('example two_processes', find_program('check_two_processes'), args: two_processes, suite: 'manual')

check_manual = find_program('check_manual')
test('the manual', check_manual, args: meson.project_source_root(), suite: 'manual')
test('check_manual finds each kind of fault', find_program('check_manual_test'), args: check_manual.full_path(), suite: 'manual')
