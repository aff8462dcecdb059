check_output = find_program('check_output')

# The README's first C++ block.
readme_program = custom_target(
  input: meson.project_source_root() / 'README.md',
  output: 'readme.cpp',
  command: [find_program('sed'), '-n', '/^```cpp$/,/^```$/{/^```$/q;/^```/!p}', '@INPUT@'],
  capture: true,
)
examples += {'readme': executable('readme', readme_program, dependencies: ringmux_dep)}

foreach name, program : examples
  expected = files((name == 'readme' ? 'hello' : name) + '.txt')
  foreach driver : ['auto', 'epoll']
    test(
      'example @0@ on @1@'.format(name, driver),
      check_output,
      args: [program, expected],
      env: {'RINGMUX_DRIVER': driver},
    )
  endforeach
endforeach
