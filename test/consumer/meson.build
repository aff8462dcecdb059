# It compiles the library afresh, so it starts first, and in a suite that other configurations can leave out.
test(
  'a project can use ringmux as a subproject',
  find_program('check'),
  env: {'CXX': ' '.join(meson.get_compiler('cpp').cmd_array())},
  suite: 'consumer',
  priority: 100,
  timeout: 600,
)
